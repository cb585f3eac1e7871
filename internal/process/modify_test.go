package process

import (
	"strings"
	"testing"
)

func TestModify(t *testing.T) {
	check := func(settings, in, want string) {
		t.Helper()
		newRig(t, `{type: modify, `+settings+`}`).check(in, want)
	}
	check(`set: {a: 1, b.c: "1", d: [true, null], e: {f: 1.5}, n: null}`, `{"a":0}`, `{"a":1,"b":{"c":"1"},"d":[true,null],"e":{"f":1.5},"n":null}`)
	check(`set: "env:prod, n=1"`, `{}`, `{"env":"prod","n":"1"}`)
	check(`set: {"$['a.b']": 1, l.k8s.io/name: x}`, `{"l":{"k8s.io/name":"old"}}`, `{"l":{"k8s.io/name":"x"},"a.b":1}`)
	check(`rename: {a: b, missing: c}`, `{"a":null,"b":2}`, `{"b":null}`)
	check(`rename: {a: a}`, `{"a":1}`, `{"a":1}`)
	check(`rename: {log: log.original}`, `{"log":"x"}`, `{"log":{"original":"x"}}`)
	check(`rename: {log.text: log}`, `{"log":{"text":"x"}}`, `{"log":"x"}`)
	check(`remove: [old], set: {level: new}, rename: {level: was}`, `{"level":"x","old":1}`, `{"level":"new","was":"x"}`)
	check(`remove: [a.b, n, no.such]`, `{"a":{"b":1,"b":2,"c":3},"a.b":4,"n":null}`, `{"a":{"c":3}}`)
	check(`remove: ["tmp_*", "h.x-*"]`, `{"tmp_a":null,"tmp":1,"h":{"x-a":1,"y":2},"h.x-b":3}`, `{"tmp":1,"h":{"y":2}}`)
	check(`remove: ["*"]`, `{"a":1,"kubernetes":{"host":"n"}}`, `{"kubernetes":{"host":"n"}}`)
	check(`remove: ["kubernetes.labels.*/*"]`, `{"kubernetes":{"labels":{"a.io/b":"1","c":"2"}}}`, `{"kubernetes":{"labels":{"c":"2"}}}`)
	check(`path: p, rename: {.a: b}, set: {c: 1}, remove: [d]`, `{"a":1,"d":1,"p":{"d":1}}`, `{"d":1,"p":{"b":1,"c":1}}`)

	checkLoadError(t, `{type: modify}`, "needs set, rename or remove")
	checkLoadError(t, `{type: modify, set: {a..b: 1}}`, "empty key")
	checkLoadError(t, `{type: modify, set: prod}`, "is not a pair")
	checkLoadError(t, `{type: modify, rename: {a: ""}}`, "must name a field")
}

func TestModifyFailures(t *testing.T) {
	g := newRig(t, `{type: modify, rename: {a: b.c}}`)
	g.checkFails(`{"a":1,"b":"text"}`)
	g.checkFails(`{"a":` + strings.Repeat("[", 255) + strings.Repeat("]", 255) + `}`)
	newRig(t, `{type: modify, set: {a.b: 1}, remove: [password], failure_key: why}`).
		expect(`{"a":"text","password":"x"}`, `{"a":"text","why":"modify: a.b: the destination lies below a field that is not a map"}`, 1)
}

func BenchmarkModify(b *testing.B) {
	benchmark(b, `{type: modify, set: {env: prod}, rename: {bytes: size}, remove: [priority]}`, benchmarkBody)
}
