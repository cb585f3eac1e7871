package mongo

import (
	"strings"
	"testing"
	"unicode/utf8"

	"sluice/internal/output"
	"sluice/internal/output/mongo/document"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

func TestNames(t *testing.T) {
	const fromFields = "database: $d, collection: $c"
	for _, c := range []struct{ settings, tag, body, want string }{
		{"database: logs", "a", `{}`, "logs.untagged"},
		{"database: logs, tag_mapped: true, remove_tag_prefix: forward.", "forward.foo.bar", `{}`, "logs.foo.bar"},
		{"database: logs, tag_mapped: true, remove_tag_prefix: forward", "forward.foo.", `{}`, "logs.foo"},
		{"database: logs, tag_mapped: true, remove_tag_prefix: forward, collection: misc", "forward..", `{}`, "logs.misc"},
		{"database: logs, tag_mapped: true, remove_tag_prefix: forward.", "x.forward.y", `{}`, "logs.x.forward.y"},
		{"database: logs, collection: '${tag}', remove_tag_prefix: forward.", "forward.foo", `{}`, "logs.foo"},
		{"database: logs, tag_mapped: true", "a$b%Y", `{}`, "logs.a_b%Y"},
		{"database: '${tag[0]}', collection: '${tag[1]}-%Y%m%d'", "shop.web", `{}`, "shop.web-20260101"},
		{"database: logs, collection: '%Y%m%d%H', time_zone: America/New_York", "a", `{}`, "logs.2025123119"},
		{"database: logs, collection: '$c-%H%M', timekey_zone: '+05:30'", "a", `{"c":"x"}`, "logs.x-0530"},
		{fromFields, "a", `{}`, "unknown.unknown"},
		{fromFields, "a", `{"d":"a/b\\c.d e\"f$g\u0000h","c":"$a\u0000b c/日本"}`, "a_b_c_d_e_f_g_h._a_b c/日本"},
		{fromFields, "a", `{"d":"admin","c":"system.users"}`, "_admin._system.users"},
		{fromFields, "a", `{"d":"LOCAL","c":".system.system.x"}`, "_LOCAL._system._system.x"},
		{"database: logs, collection: '${tag}'", ".x.y.", `{}`, "logs.x.y"},
		{"database: logs, collection: '${tag}'", "x...y", `{}`, "logs.x._._.y"},
		{"database: logs, collection: '${tag}'", "..", `{}`, "logs.unknown"},
		{fromFields, "a", `{"d":{"a":1},"c":[1]}`, "unknown.unknown"},
		{"database: $app, collection: '${$.k.ns}'", "a", `{"app":"web","k":{"ns":"shop"}}`, "web.shop"},
		{"database: logs, collection: '%{[k][ns]}-$k.ns'", "a", `{"k":{"ns":"shop"}}`, "logs.shop-shop"},
		{fromFields, "a", `{"d":"config","c":"a.system.system.x"}`, "_config.a._system._system.x"},
		{fromFields, "a", `{"d":"configs","c":"sluice_rejected"}`, "configs._sluice_rejected"},
		{"database: '${tag}'", "a\xffb", `{}`, "a_b.untagged"},
	} {
		event := eventsFrom(c.tag, recordtest.Chunk(t, c.body))[0]
		if got := load(t, "nodes: h, "+c.settings).Explain(event); got != c.want {
			t.Errorf("%s with %q %s: %q, want %q", c.settings, c.tag, c.body, got, c.want)
		}
	}
}

func TestOverlongNamesStayApart(t *testing.T) {
	n, long := load(t, anywhere).names, strings.Repeat("日", 200)
	a, b := n.legal(long+"a", long+"a"), n.legal(long+"b", long+"b")
	if a.database == b.database || a.collection == b.collection {
		t.Errorf("%v and %v", a, b)
	}
	// Stored data lives under these names, so they must not change.
	if want := strings.Repeat("日", 15) + "-8ecc1fa3654bec78"; a.database != want {
		t.Errorf("%s, want %s", a.database, want)
	}
	if fits := strings.Repeat("c", 233); n.legal("d", fits).collection != fits {
		t.Error("a name that fits was changed")
	}
}

func TestSplitTellsNamesThatJoinAlike(t *testing.T) {
	batches := load(t, "nodes: h, database: $d, collection: $c").split(events(t,
		`{"d":"ab","c":"c"}`, `{"d":"a","c":"bc"}`, `{"d":"ab","c":"c"}`, `{"d":"a$","c":"c"}`, `{"d":"a.","c":"c"}`))
	if len(batches) != 3 || len(batches[0].events) != 2 || len(batches[2].events) != 2 {
		t.Errorf("%d batches: %v", len(batches), batches)
	}
}

func FuzzNames(f *testing.F) {
	f.Add("Admin", ".system.$")
	f.Add(strings.Repeat("é", 40), strings.Repeat(".system", 40))
	n := &namer{longest: longestNamespace}
	f.Fuzz(func(t *testing.T, database, collection string) {
		got := n.legal(database, collection)
		if len(got.database) > 63 || len(got.String()) > 235 || !utf8.ValidString(got.String()) ||
			strings.ContainsAny(got.database, "/\\. \"$\x00") || strings.ContainsAny(got.collection, "$\x00") ||
			strings.Contains(got.String()+".", "..") || strings.Contains(got.String(), ".system.") {
			t.Errorf("%q", got)
		}
		if again := n.legal(got.database, got.collection); again != got {
			t.Errorf("%q became %q", got, again)
		}
	})
}

func TestPartitionIsTheNamespace(t *testing.T) {
	r := load(t, "nodes: h, database: $d, collection: $c")
	written := events(t, `{"d":"ab","c":"c"}`, `{"d":"ab","c":"c"}`, `{"d":"a","c":"bc"}`, `{"d":"a$","c":"c"}`, `{"d":"ab","c":"c"}`)
	names := make([]string, len(written))
	for range 2 {
		r.Partition(written, names)
		if got := strings.Join(names, " "); got != "ab.c ab.c a.bc a_.c ab.c" {
			t.Error(got)
		}
	}
}

func TestContainerNamesComeFromTheTagWithoutMetadata(t *testing.T) {
	tag := "kube.var.log.containers.web-0_shop_app-" + strings.Repeat("0a", 32) + ".log"
	r := load(t, `nodes: h, database: "$kubernetes['namespace_name']", collection: $.kubernetes.pod_name, id_key: [kubernetes.pod_name, $TAG, n]`)
	event := output.Event{Record: recordtest.Tagged(t, tag, `{"n":1}`)[0].View(), Tag: record.Tag{Text: "routed"}}
	if got := r.Explain(event); got != "shop.web-0" {
		t.Error(got)
	}
	id := func(event output.Event) string {
		encoded, err := document.NewEncoder(r.format).Append(nil, &event)
		check(t, err)
		return document.ID(encoded).String()
	}
	withMetadata := eventsFrom("routed", recordtest.Chunk(t, `{"n":1,"kubernetes":{"pod_name":"web-0"}}`))[0]
	if id(event) != id(withMetadata) {
		t.Errorf("the ids %s and %s differ", id(event), id(withMetadata))
	}
}
