package mongotail

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/record"
)

// Filter chooses documents on the server. The zero Filter takes all.
type Filter struct {
	// Since, if set, is the earliest date that the field TimeKey may hold.
	Since   time.Time
	TimeKey string
	Where   []Condition
}

// Condition asks that a field has a value.
type Condition struct {
	keys []string
	// dotted is set if the last keys may also be one key with dots in it, as in labels.app.kubernetes.io/name.
	dotted bool
	values bson.A
}

// ParseCondition reads FIELD=VALUE. The field is a path in any spelling. The value is never more than a
// value: it stands for that text, and for the number, boolean or ObjectId that is written the same way.
func ParseCondition(text string) (Condition, error) {
	field, value, found := strings.Cut(text, "=")
	if !found || strings.TrimRight(field, "!<>~ ") != field || !utf8.ValidString(text) {
		return Condition{}, errors.New("write FIELD=VALUE, with no space before the =; it tests only for equality")
	}
	path, err := record.ParsePath(field)
	if err != nil {
		return Condition{}, err
	}
	if path.IsTag() {
		return Condition{}, fmt.Errorf("%s is not stored as such; name the field that tag_key stores it in, such as tag", path)
	}
	dotted := !strings.Contains(field, "[") && !path.IsContainerName()
	return Condition{keys: path.Keys(), dotted: dotted, values: valuesOf(value)}, nil
}

func valuesOf(text string) bson.A {
	values := bson.A{text}
	whole, wholeErr := strconv.ParseInt(text, 10, 64)
	number, numberErr := strconv.ParseFloat(text, 64)
	switch {
	case text == "true" || text == "false":
		values = append(values, text == "true")
	case wholeErr == nil:
		values = append(values, whole)
	case numberErr == nil && !math.IsNaN(number) && !math.IsInf(number, 0):
		values = append(values, number)
	}
	if id, err := bson.ObjectIDFromHex(text); err == nil {
		values = append(values, id)
	}
	return values
}

func (f Filter) isZero() bool { return f.Since.IsZero() && len(f.Where) == 0 }

// query returns the filter as MongoDB takes it, for documents that lie under the keys of root.
func (f Filter) query(root ...string) bson.M {
	var all bson.A
	if !f.Since.IsZero() {
		field := strings.Join(append(slices.Clone(root), f.TimeKey), ".")
		all = append(all, bson.M{field: bson.M{"$gte": f.Since}})
	}
	for _, condition := range f.Where {
		all = append(all, condition.query(root))
	}
	if len(all) == 0 {
		return bson.M{}
	}
	return bson.M{"$and": all}
}

func (c Condition) query(root []string) bson.M {
	spellings := bson.A{isOneOf(slices.Concat(root, c.keys), c.values)}
	for nested := 0; c.dotted && nested < len(c.keys)-1; nested++ {
		joined := strings.Join(c.keys[nested:], ".")
		spellings = append(spellings, isOneOf(slices.Concat(root, c.keys[:nested], []string{joined}), c.values))
	}
	return bson.M{"$or": spellings}
}

// isOneOf returns the query for a field that has one of the values.
func isOneOf(keys []string, values bson.A) bson.M {
	special := func(key string) bool { return key == "" || key[0] == '$' || strings.Contains(key, ".") }
	if !slices.ContainsFunc(keys, special) {
		return bson.M{strings.Join(keys, "."): bson.M{"$in": values}}
	}
	// Only an expression can name such a key. It cannot use an index, and in it any text that starts
	// with $ would be a field, but for $literal.
	var field any = "$$ROOT"
	for _, key := range keys {
		field = bson.M{"$getField": bson.M{"field": bson.M{"$literal": key}, "input": field}}
	}
	return bson.M{"$expr": bson.M{"$in": bson.A{field, bson.M{"$literal": values}}}}
}
