package throttle

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"sluice/internal/config"
	"sluice/internal/record"
)

// demand is one pair of match_by.
type demand struct {
	field  string       // the path's keys, the same for each of its spellings
	path   *record.Path // shared by all demands on that path
	absent bool         // written as null: the field must be missing or nil
	text   string       // as written; any value with this text meets the demand
	// typed is what YAML reads an unquoted boolean or number as, in appendTyped's form, or else empty.
	// A record's boolean or number of that value meets the demand too.
	typed string
}

func demandsOf(q *Quota, paths sharedPaths) (demands []demand) {
	at := q.At.Key("match_by")
	values := map[string]config.Node{}
	for _, item := range append(at.Structured().Items(), at.Structured()) {
		for _, entry := range item.Entries() {
			values[entry.Key] = entry.Value
		}
	}
	for _, pair := range q.MatchBy {
		path, err := record.ParsePath(pair.Key)
		if err != nil {
			at.Errorf("%v", err)
		}
		if namesNoWildcard(path) && strings.Contains(pair.Value, "*") {
			at.Errorf("%s: %q would match nothing, since match_by takes no *; give each name a quota, or put the quota on a route that matches them", pair.Key, pair.Value)
		}
		d := demand{field: fmt.Sprintf("%q", path.Keys()), path: paths.share(path), text: pair.Value}
		value, inMap := values[pair.Key]
		d.absent = inMap && value.Kind() == config.Missing
		if !value.Quoted() {
			d.typed = readTyped(pair.Value)
		}
		demands = append(demands, d)
	}
	return demands
}

// namesNoWildcard reports whether path names a tag, or a Kubernetes name or label, in which * is never plain text.
func namesNoWildcard(path record.Path) bool {
	keys := path.Keys()
	isLabel := len(keys) > 2 && keys[1] == "labels" && (keys[0] == "kubernetes" || keys[0] == "kubernetes_namespace")
	return isLabel || path.IsContainerName() || path.IsTag()
}

// String is the same for demands that want the same. It is a part of the keys of saved counts.
func (d demand) String() string {
	if d.absent {
		return d.field + " is missing"
	}
	return fmt.Sprintf("%s=%q", d.field, d.text)
}

func (d *demand) metBy(r *record.Record, buffer *textBuffer) bool {
	value := r.Get(*d.path)
	text, present := buffer.of(value)
	if d.absent || !present {
		return d.absent != present
	}
	return string(text) == d.text || d.typed != "" && string(buffer.typed(value)) == d.typed
}

// typed returns a boolean or number in a form that equal values share, and nothing for other values.
// It is valid until the buffer's next use.
func (b *textBuffer) typed(value record.Value) []byte {
	*b = (*b)[:0]
	switch value.Kind() {
	case record.Bool, record.Integer:
		*b = value.AppendText(*b)
	case record.Float:
		number, _ := value.Float()
		*b = appendTyped(*b, number)
	default:
	}
	return *b
}

// appendTyped appends a float, which if it is whole looks like that integer.
func appendTyped(dst []byte, number float64) []byte {
	return strconv.AppendFloat(dst, number, 'f', -1, 64)
}

// readTyped returns the boolean or number that unquoted text spells, or "". It takes the spellings of
// YAML 1.2, and those of YAML 1.1 as Ruby reads them, since quota files come from Fluentd.
func readTyped(text string) string {
	text = strings.ToLower(text)
	switch text {
	case "true", "yes", "on":
		return "true"
	case "false", "no", "off":
		return "false"
	case ".inf", "+.inf":
		return string(appendTyped(nil, math.Inf(1)))
	case "-.inf":
		return string(appendTyped(nil, math.Inf(-1)))
	}
	if !yamlNumber.MatchString(text) {
		return ""
	}
	digits := strings.NewReplacer("_", "", ",", "").Replace(text)
	if whole, ok := new(big.Int).SetString(digits, 0); ok {
		return whole.String()
	}
	if strings.Contains(digits, ":") {
		return string(appendTyped(nil, clockSeconds(digits)))
	}
	fraction, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return ""
	}
	return string(appendTyped(nil, fraction))
}

var yamlNumber = regexp.MustCompile(`^[-+]?(0x[0-9a-f_,]+|0[bo][0-7_,]+|\d[\d_]*(:[0-5]?\d){1,2}(\.\d*)?|(\d[\d_,]*\.?|\.\d)[\d_]*(e[-+]?\d+)?)$`)

// clockSeconds reads hours:minutes or hours:minutes:seconds as Ruby does: the sign belongs to the hours alone.
func clockSeconds(text string) (seconds float64) {
	unit := 3600.0
	for part := range strings.SplitSeq(text, ":") {
		amount, _ := strconv.ParseFloat(part, 64) // the pattern has checked it
		seconds += amount * unit
		unit /= 60
	}
	return seconds
}
