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

	checkLoadError(t, `{type: modify}`, "needs set, rename, compute, keep or remove")
	checkLoadError(t, `{type: modify, set: {a..b: 1}}`, "empty key")
	checkLoadError(t, `{type: modify, set: prod}`, "is not a pair")
	checkLoadError(t, `{type: modify, rename: {a: ""}}`, "must name a field")
}

func TestEverySpellingRemovesTheNestedField(t *testing.T) {
	const in, want = `{"user":{"name":"ann","password":"x"},"ua":1,"up":2}`, `{"user":{"name":"ann"},"ua":1,"up":2}`
	for _, spelling := range []string{
		"user.password", "[user][password]", "$.user.password", "$user.password", "$user['password']", "user['password']", ".[user][password]",
		"user.pass*", "[user][pass*]", "$.user.pass*", "*.password", "**.password", "$..password", "$.*.password", "[*][password]", "user.[Pp]assword",
	} {
		newRig(t, `{type: modify, remove: ["`+spelling+`"]}`).check(in, want)
		newRig(t, `{type: modify, keep: ["`+spelling+`"]}`).check(in, `{"user":{"password":"x"}}`)
		newRig(t, `{type: redact, except: ["`+spelling+`"]}`).check(in, in)
		newRig(t, `{type: redact, with: X, fields: ["`+spelling+`"]}`).check(in, strings.Replace(in, `"x"`, `"X"`, 1))
	}
	for spelling, want := range map[string]string{
		"user[password]": "for a nested field", "[user].password": "for a nested field", "items[0]": "cannot go into a list", "$TAG": "is the tag",
	} {
		checkLoadError(t, `{type: modify, remove: ["`+spelling+`"]}`, want)
	}
	checkLoadError(t, `{type: decode_url, fields: ["*.password"]}`, "name the maps")
}

func TestRemoveAtAnyDepth(t *testing.T) {
	const in = `{"pw":1,"a":{"pw":2,"b":[{"pw":3,"n":4},5],"kubernetes":{"pw":6}},"c.pw":7,"kubernetes":{"pw":8}}`
	newRig(t, `{type: modify, remove: ["*.pw"]}`).check(in, `{"pw":1,"a":{"b":[{"n":4},5],"kubernetes":{}},"kubernetes":{"pw":8}}`)
	newRig(t, `{type: modify, remove: ["**.pw"]}`).check(in, `{"a":{"b":[{"n":4},5],"kubernetes":{}},"kubernetes":{"pw":8}}`)
	newRig(t, `{type: modify, path: a, remove: ["b.*.pw"]}`).check(in, strings.Replace(in, `"pw":3,`, "", 1))
	newRig(t, `{type: modify, remove: ["[a-z][0-9]", "k[12]"]}`).check(`{"a1":1,"k2":1,"k33":1}`, `{"k33":1}`)
}

func TestSetRefusesWhatLooksLikeAField(t *testing.T) {
	for _, value := range []string{`"$kubernetes['labels']['app']"`, `$level`, `"%{[a][b]}"`, `{deep: [$.a.b]}`} {
		checkLoadError(t, `{type: modify, set: {app: `+value+`}}`, "compute: {app")
	}
	checkLoadError(t, `{type: modify, set: "app:$level"}`, "compute: {app")
	checkLoadError(t, `{type: modify, set: {$TAG: x}}`, "is the tag")
	newRig(t, `{type: modify, set: {price: $5}, compute: {text: '"$text"'}}`).check(`{}`, `{"price":"$5","text":"$text"}`)
}

func TestCompute(t *testing.T) {
	g := newRig(t, `{type: modify, compute: {app: kubernetes.labels.app, is.slow: "took > 1", level: "lower(severity ?? 'INFO')", from: $tag, again: app}}`)
	g.check(`{"kubernetes":{"labels":{"app":"web"}},"took":2}`,
		`{"kubernetes":{"labels":{"app":"web"}},"took":2,"app":"web","is":{"slow":true},"level":"info","from":"test","again":"web"}`)
	newRig(t, `{type: modify, compute: {a: missing, b: n, slow: "took > 1"}}`).check(`{"a":1,"n":null}`, `{"a":1,"n":null}`)
	newRig(t, `{type: modify, compute: {a: m}, remove: [m.x]}`).check(`{"m":{"x":1}}`, `{"m":{},"a":{"x":1}}`)
	newRig(t, `{type: modify, compute: {a: "n * 2", b: "1"}}`).expect(`{"n":"x"}`, `{"n":"x","b":1}`, 1)
	checkLoadError(t, `{type: modify, compute: {a: "n >"}}`, "n >")
	checkLoadError(t, `{type: modify, compute: {a: [b]}}`, "in quotes")
	checkLoadError(t, `{type: modify, compute: a}`, "expected a map")
}

func TestKeep(t *testing.T) {
	check := func(settings, in, want string) {
		t.Helper()
		newRig(t, `{type: modify, `+settings+`}`).check(in, want)
	}
	check(`keep: [a, "x_*", m.n.o, no.such, t.x]`, `{"a":{"b":1},"b":2,"x_1":3,"m":{"n":{"o":4,"p":5},"q":6},"no":{"other":1},"t":"text"}`, `{"a":{"b":1},"x_1":3,"m":{"n":{"o":4}}}`)
	check(`keep: [l.app.io/name, a.b]`, `{"l":{"app.io/name":1,"app":2},"a.b":3}`, `{"l":{"app.io/name":1},"a.b":3}`)
	check(`keep: ["$a['b']"]`, `{"a":{"b":1},"a.b":2}`, `{"a":{"b":1}}`)
	check(`keep: [a]`, `{"a":1,"kubernetes":{"host":"n"}}`, `{"a":1}`)
	check(`keep: ["*"]`, `{"a":1,"kubernetes":{"host":"n"}}`, `{"a":1,"kubernetes":{"host":"n"}}`)
	check(`keep: [a]`, `{"a":"hidden","a":1}`, `{"a":1}`)
	check(`path: p, keep: [a]`, `{"p":{"a":1,"b":2},"b":3}`, `{"p":{"a":1},"b":3}`)
	check(`path: p, keep: [a]`, `{"b":3}`, `{"b":3}`)
	check(`keep: [b, c, d, e], remove: [e], compute: {d: x}, set: {c: 1, y: 1}, rename: {a: b}`, `{"a":1,"x":2,"e":3}`, `{"b":1,"c":1,"d":2}`)
	checkLoadError(t, `{type: modify, keep: []}`, "would remove every field")
	checkLoadError(t, `{type: modify, path: p, keep: [.a]}`, "cannot start at the root")
}

func TestModifyFailures(t *testing.T) {
	g := newRig(t, `{type: modify, rename: {a: b.c}}`)
	g.checkFails(`{"a":1,"b":"text"}`)
	g.checkFails(`{"a":` + strings.Repeat("[", 255) + strings.Repeat("]", 255) + `}`)
	newRig(t, `{type: modify, set: {a.b: 1}, remove: [password], failure_key: why}`).
		expect(`{"a":"text","password":"x"}`, `{"a":"text","why":"modify: a.b: the destination lies below a field that is not a map"}`, 1)
}

const podBody = `{"log":"x","took":2,"stream":"stdout","kubernetes":{"pod_name":"web-7d9c8b6f5d-x1","namespace_name":"shop",` +
	`"labels":{"app":"web","pod-template-hash":"7d9c8b6f5d"},"host":"node-1.internal","container_name":"nginx","container_image":"nginx:1.27"}}`

func BenchmarkModify(b *testing.B) {
	for _, settings := range []string{
		`set: {env: prod}, rename: {took: ms}, remove: [stream]`, `set: {app: web}`, `compute: {app: kubernetes.labels.app}`,
		`compute: {slow: "took > 1"}`, `keep: [log, kubernetes.namespace_name, kubernetes.labels.app]`, `remove: ["**.password"]`,
	} {
		b.Run(settings, func(b *testing.B) { benchmark(b, `{type: modify, `+settings+`}`, podBody) })
	}
}
