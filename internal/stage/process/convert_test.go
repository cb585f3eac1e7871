package process

import "testing"

// checkValues wants each value under "v" to become another, or to fail where that is "".
func checkValues(t *testing.T, settings string, cases ...[2]string) {
	t.Helper()
	g := newRig(t, `{field: v, `+settings+`}`)
	for _, c := range cases {
		if c[1] == "" {
			g.checkFails(`{"v":` + c[0] + `}`)
		} else {
			g.check(`{"v":`+c[0]+`}`, `{"v":`+c[1]+`}`)
		}
	}
}

func TestConvert(t *testing.T) {
	for settings, cases := range map[string][][2]string{
		"to: int": {
			{`"200"`, `200`}, {`" -7\n"`, `-7`}, {`"+5"`, `5`}, {`"010"`, `10`}, {`3.0`, `3`}, {`12`, `12`}, {`null`, `null`},
			{`"9223372036854775807"`, `9223372036854775807`}, {`"-9223372036854775808"`, `-9223372036854775808`},
			{`"9223372036854775808"`}, {`9223372036854775808`}, {`9223372036854775808.0`}, {`-1e19`},
			{`3.5`}, {`"3.5"`}, {`""`}, {`"-"`}, {`"0x10"`}, {`"1_000"`}, {`true`}, {`["x"]`},
			{`["1","x",null,3.0]`, `[1,"x",null,3]`}, {`[]`, `[]`},
		},
		"to: float": {
			{`"0.25"`, `0.25`}, {`"1e3"`, `1000.0`}, {`-2`, `-2.0`}, {`18446744073709551615`, `18446744073709552000.0`}, {`1.5`, `1.5`},
			{`"1e999"`}, {`"NaN"`}, {`"inf"`}, {`"0x1p2"`}, {`"1,5"`}, {`""`}, {`false`},
		},
		"to: bool": {
			{`"TRUE"`, `true`}, {`"off"`, `false`}, {`" yes"`, `true`}, {`0`, `false`}, {`1`, `true`}, {`true`, `true`},
			{`"maybe"`}, {`""`}, {`2`}, {`{}`},
		},
		"to: string": {{`9007199254740993`, `"9007199254740993"`}, {`1.5`, `"1.5"`}, {`true`, `"true"`}, {`" a "`, `" a "`}, {`{"a":[1]}`, `"{\"a\":[1]}"`}},
		"to: ip": {
			{`"10.0.0.1"`, `"10.0.0.1"`}, {`"2001:DB8:0:0::1"`, `"2001:db8::1"`}, {`"[::1]"`, `"::1"`}, {`"::ffff:10.0.0.1"`, `"10.0.0.1"`},
			{`"localhost"`}, {`"999.1.2.3"`}, {`"10.0.0.1:80"`}, {`"["`}, {`5`},
		},
		"className: java.lang.Byte":       {{`"127"`, `127`}, {`"-128"`, `-128`}, {`"128"`}, {`-129`}},
		"className: java.lang.Short":      {{`"32767"`, `32767`}, {`"32768"`}},
		"className: java.lang.Integer":    {{`"-2147483648"`, `-2147483648`}, {`"2147483648"`}},
		"className: java.lang.Long":       {{`"2147483648"`, `2147483648`}},
		"className: java.lang.Float":      {{`"0.1"`, `0.1`}, {`"3.4028235e38"`, `3.4028235e+38`}, {`"1e39"`}},
		"className: java.lang.Double":     {{`"1e39"`, `1e+39`}},
		"className: java.lang.Boolean":    {{`"false"`, `false`}},
		"className: java.lang.String":     {{`1`, `"1"`}},
		"className: java.net.InetAddress": {{`"0:0::1"`, `"::1"`}},
	} {
		t.Run(settings, func(t *testing.T) { checkValues(t, "type: convert, "+settings, cases...) })
	}
	checkLoadError(t, `{type: convert, field: v}`, "needs either to or className")
	checkLoadError(t, `{type: convert, field: v, to: int, className: java.lang.Long}`, "needs either")
	checkLoadError(t, `{type: convert, field: v, to: flaot}`, `did you mean "float"`)
}

func BenchmarkConvert(b *testing.B) {
	benchmark(b, `{type: convert, field: bytes, to: int}`, benchmarkBody)
}
