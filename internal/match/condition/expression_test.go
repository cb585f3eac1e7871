package condition

import (
	"errors"
	"strings"
	"testing"

	"sluice/internal/record/recordtest"
)

func TestEvaluate(t *testing.T) {
	r := recordtest.Records(t, sample)[0]
	for text, want := range map[string]string{
		`kubernetes.labels.app`: `"api"`, `[kubernetes][labels][app]`: `"api"`, `.level`: `"error"`, `[user-agent]`: `"curl"`, `%{level}`: `"error"`,
		`big`: `18446744073709551615`, `items`: `[{"name":"x"},{"name":"y"}]`, `missing ?? items[0]`: `{"name":"x"}`,
		`$TAG`: `"kube.web"`, `${tag[1]}`: `"web"`, `duration > 1`: `true`, `status + 1`: `504`, `duration * 2`: `3.0`, `status/2`: `251.5`,
		`upper(level) + "!"`: `"ERROR!"`, `status >= 500 ? "bad" : "good"`: `"bad"`, `"$level"`: `"$level"`,
		`split(log, " ")`: `["GET","/health"]`, `{b: 1, a: [nil, 1.5]}`: `{"a":[null,1.5],"b":1}`,
		`date("2024-03-01")`: `"2024-03-01T00:00:00Z"`, `duration("90s")`: `90.0`,
		`int("2.9")`: `2`, `float(status)`: `503.0`, `int(duration("1us"))`: `1000`, `string(status)`: `"503"`, `trim(" a ")`: `"a"`,
		`len(items)`: `2`, `len(split(log, " "))`: `2`, `log matches "^" + "GET"`: `true`, `ok ? missing : 1`: ``, `!ok ? 1 : 2`: `2`,
		`date("2024-03-02") - date("2024-03-01") > duration("1h")`: `true`, `9223372036854775807 * 2`: `18446744073709552000.0`,
		`missing`: ``, `none`: ``, `nil`: ``, `string(missing)`: ``, `$TAG[5]`: ``,
	} {
		var e Expression
		if err := e.UnmarshalText([]byte(text)); err != nil {
			t.Error(err)
			continue
		}
		result, err := e.Evaluate(r, "kube.web")
		got := ""
		if result != nil {
			got = string(result.AppendJSON(nil))
		}
		if got != want || err != nil {
			t.Errorf("%s gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestAnExpressionThatCannotBeEvaluated(t *testing.T) {
	var e Expression
	if err := e.UnmarshalText([]byte("level * 2")); err != nil {
		t.Fatal(err)
	}
	if result, err := e.Evaluate(recordtest.Records(t, sample)[0], "t"); result != nil || !errors.Is(err, ErrNoValue) {
		t.Errorf("got %q, %v", result, err)
	}
}

func TestExpressionLoadErrors(t *testing.T) {
	for text, want := range map[string]string{`user-agent`: "goes in brackets", `labels.k8s.io/name`: "goes in brackets", ``: "unexpected token EOF"} {
		if err := new(Expression).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
