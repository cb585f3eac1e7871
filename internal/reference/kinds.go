package reference

import (
	"reflect"
	"time"

	"sluice/internal/config"
	"sluice/internal/match/condition"
	"sluice/internal/record"
)

// kind is a sort of value that has no settings of its own.
type kind struct {
	name    string
	written string   // how, for the reference
	types   []string // JSON's; nil admits anything
	pattern string   // for a value given as text
}

func kinds() []kind {
	text := []string{"number", "boolean"}
	return []kind{
		{"text", "Any single value, taken as it was typed", text, ""},
		{"secret", "Text that is never logged", text, ""},
		{"file name", "A path. A relative one starts at the file that names it, or at the working directory for a key of Fluent Bit's", text, ""},
		{"boolean", "`true`, `on`, `yes` or `1`; `false`, `off`, `no` or `0`", []string{"boolean", "integer"},
			spellings("true", "on", "yes", "1", "false", "off", "no", "0")},
		{"integer", "`6000` or `6_000`", []string{"integer"}, `^\s*[-+]?[0-9_]+\s*$`},
		{"size", "`512`, `64k`, `100m` or `1GiB`. Units are binary", []string{"number"}, `^\s*(-1|[0-9.]+) ?([kmgtKMGT][iI]?)?[bB]?\s*$`},
		{"duration", "`60` (seconds), `500ms`, `2m`, `1h30m`, `1d` or `1w`", []string{"number"}, `^\s*[0-9.][0-9. µa-zA-Z]*$`},
		{"pairs", "A map such as `{app: nginx}`, or `app:nginx,env:dev`, or `app=nginx`", []string{"object", "array"}, `[:=]|^\s*(\{\s*\})?\s*$`},
		{"field path", "`kubernetes.labels.app` or `$kubernetes['labels']['app']`", text, ""},
		{"template", "Text with `$TAG`, `$TAG[1]`, `$level`, `$kubernetes['namespace_name']` and strftime codes", text, ""},
		{"condition", "An expression such as `status >= 500`; see [processors](processors.md)", text, ""},
		{"expression", "A value that is computed, such as `bytes / 1024`; see [processors](processors.md)", text, ""},
		{"YAML", "As the setting describes", nil, ""},
	}
}

func kindName(t reflect.Type) string {
	named := map[reflect.Type]string{
		reflect.TypeFor[config.Secret]():        "secret",
		reflect.TypeFor[config.File]():          "file name",
		reflect.TypeFor[config.Size]():          "size",
		reflect.TypeFor[time.Duration]():        "duration",
		reflect.TypeFor[config.Pairs]():         "pairs",
		reflect.TypeFor[record.Path]():          "field path",
		reflect.TypeFor[record.Template]():      "template",
		reflect.TypeFor[condition.Condition]():  "condition",
		reflect.TypeFor[condition.Expression](): "expression",
		reflect.TypeFor[config.Node]():          "YAML",
	}
	switch {
	case named[t] != "":
		return named[t]
	case readsText(t):
		return "text"
	case t.Kind() == reflect.Bool:
		return "boolean"
	case reflect.Zero(t).CanInt():
		return "integer"
	}
	return "text"
}
