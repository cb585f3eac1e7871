package mongo

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/config"
	"sluice/internal/record"
)

// Index is one entry of the indexes setting.
type Index struct {
	Keys   config.Node `key:"keys" alias:"key,fields" doc:"The fields in order: a map such as {level: 1, time: -1}, or a list such as [level, -time]. In the map a field may also be hashed, text, 2d or 2dsphere."`
	Name   string      `key:"name" doc:"The index's name. Default: MongoDB's usual one, such as level_1_time_-1."`
	Unique bool        `key:"unique" doc:"Refuse a second document with the same values. Such a record is set aside."`
	Sparse bool        `key:"sparse" doc:"Leave out documents that have none of the fields."`

	text string // the fields, where the whole index was written as text
}

// UnmarshalText reads an index that is only its fields.
func (i *Index) UnmarshalText(text []byte) error {
	i.text = string(text)
	return nil
}

// indexSpec is an index as createIndexes takes it.
type indexSpec struct {
	Key         bson.D `bson:"key"`
	Name        string `bson:"name"`
	Unique      bool   `bson:"unique,omitempty"`
	Sparse      bool   `bson:"sparse,omitempty"`
	ExpireAfter int64  `bson:"expireAfterSeconds,omitempty"`
}

func (i Index) spec(at config.Node, replaceDot *string) indexSpec {
	spec := indexSpec{Unique: i.Unique, Sparse: i.Sparse}
	var nameParts []string
	for _, pair := range i.fields() {
		var kind any = pair.Value
		if direction, _ := strconv.Atoi(pair.Value); direction == 1 || direction == -1 {
			kind = int32(direction)
		} else if !slices.Contains([]string{"hashed", "text", "2d", "2dsphere"}, pair.Value) {
			at.Errorf("field %q must be 1, -1, hashed, text, 2d or 2dsphere, not %q", pair.Key, pair.Value)
		}
		field, err := indexedField(pair.Key, replaceDot)
		if err != nil {
			at.Errorf("%v", err)
		}
		spec.Key = append(spec.Key, bson.E{Key: field, Value: kind})
		nameParts = append(nameParts, fmt.Sprintf("%s_%v", field, kind))
	}
	if len(spec.Key) == 0 {
		at.Errorf("needs keys, as in {keys: {level: 1, time: -1}}")
	}
	spec.Name = cmp.Or(i.Name, strings.Join(nameParts, "_"))
	return spec
}

// indexedField turns any spelling of a path into MongoDB's, with dots. MongoDB's own may hold an array
// position or end in $**, which no other does.
func indexedField(text string, replaceDot *string) (string, error) {
	field := text
	if !strings.HasSuffix(text, "$**") && (record.HasPathSyntax(text) || strings.ContainsAny(text, `["*`) || strings.HasPrefix(text, ".")) {
		path, err := record.ParseWritablePath(text)
		if err != nil {
			return "", err
		}
		keys := path.Keys()
		for i, key := range keys {
			if replaceDot != nil {
				keys[i] = strings.ReplaceAll(key, ".", *replaceDot)
			}
			if strings.Contains(keys[i], ".") {
				return "", fmt.Errorf("MongoDB cannot index the key %q, which has a dot in it; add replace_dot_in_key_with: _", key)
			}
		}
		field = strings.Join(keys, ".")
	}
	if slices.Contains(strings.Split(field, "."), "") || strings.Contains(strings.TrimSuffix(field, "$**"), "$") || !isStorableKey(field) {
		return "", fmt.Errorf("%q is not a stored field's name, such as kubernetes.pod_name", text)
	}
	return field, nil
}

func (i Index) fields() (pairs config.Pairs) {
	for _, entry := range i.Keys.Entries() {
		pairs = append(pairs, config.Pair{Key: entry.Key, Value: strings.ToLower(entry.Value.Text())})
	}
	words := strings.FieldsFunc(i.text+" "+i.Keys.Text(), func(c rune) bool { return c == ' ' || c == ',' })
	for _, item := range i.Keys.Items() {
		words = append(words, item.Text())
	}
	for _, word := range words {
		if field, kind, found := strings.Cut(word, ":"); found {
			pairs = append(pairs, config.Pair{Key: field, Value: strings.ToLower(kind)})
		} else if field, descending := strings.CutPrefix(word, "-"); descending {
			pairs = append(pairs, config.Pair{Key: field, Value: "-1"})
		} else {
			pairs = append(pairs, config.Pair{Key: word, Value: "1"})
		}
	}
	return pairs
}
