package process

import (
	"fmt"
	"strings"
	"testing"
)

func TestFlatten(t *testing.T) {
	g := newRig(t, `{type: flatten}`)
	g.check(`{"a":{"b":{"c":1},"d":[{"e":2}],"f":{},"g":null},"h":3}`, `{"h":3,"a.b.c":1,"a.d":[{"e":2}],"a.f":{},"a.g":null}`)
	g.check(`{"a":{"b":1,"b":2}}`, `{"a.b":2}`)
	g.check(`{"a":{"b":1,"b_2":2},"a.b":3}`, `{"a.b":3,"a.b_2":2,"a.b_3":1}`)
	g.check(`{"a":{"b":{"c":1},"b.c":2},"a.b":{"c":3}}`, `{"a.b.c":1,"a.b.c_2":2,"a.b.c_3":3}`)
	newRig(t, `{type: flatten, field: m, separator: /}`).check(`{"m":{"a":{"b":1}},"n":{"c":2}}`, `{"m":{"a/b":1},"n":{"c":2}}`)
	newRig(t, `{type: flatten, field: m}`).check(`{"m":"text"}`, `{"m":"text"}`)
	checkLoadError(t, `{type: flatten, separator: ""}`, "punctuation")
	checkLoadError(t, `{type: flatten, separator: s}`, "punctuation")
}

func TestFlattenedMetadataKeepsItsNames(t *testing.T) {
	newRig(t, `{type: flatten, separator: _}`).check(
		`{"kubernetes_pod":{"name":"forged"},"kubernetes_host":"forged","kubernetes":{"pod_name":"own","host":"own"}}`,
		`{"kubernetes_host":"own","kubernetes_pod_name":"own","kubernetes_pod_name_2":"forged","kubernetes_host_2":"forged"}`)
}

func TestFlattenRefusesToMultiplyALongKey(t *testing.T) {
	var pairs []string
	for i := range 1000 {
		pairs = append(pairs, fmt.Sprintf(`"%d":1`, i))
	}
	newRig(t, `{type: flatten}`).checkFails(`{"` + strings.Repeat("k", 10_000) + `":{` + strings.Join(pairs, ",") + `}}`)
}

func BenchmarkFlatten(b *testing.B) { benchmark(b, `{type: flatten}`, podBody) }
