package record_test

import (
	"fmt"
	"strings"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

func TestTemplates(t *testing.T) {
	r := recordtest.Records(t, `{"level":"warn","n":7,"trick":"${tag}%Y$level","kubernetes":{"namespace_name":"shop"}}`)[0]
	tag := record.Tag{Text: "kube.var.web"}
	check := func(text, want string) {
		t.Helper()
		template, err := record.ParseTemplate(text)
		if got := template.Append(nil, tag, r.View(), new(record.Finder)); err != nil || string(got) != want {
			t.Errorf("%s gives %q, %v; want %q", text, got, err, want)
		}
	}
	check("${tag}|$TAG|${tag[0]}|$TAG[1]|${tag[-1]}|$TAG[-3]", "kube.var.web|kube.var.web|kube|var|web|kube")
	check("${tag[3]}.$TAG[-4].$absent.$TAGS", "unknown.unknown.unknown.unknown")
	check("$level.$n-$kubernetes['namespace_name']-%Y%m%d", "warn.7-shop-20260101")
	check("$trick", "${tag}%Y$level")
	check("$$5 100%%", "$5 100%")
	tag = record.Tag{Text: "secondary.kube.web", Reemitted: true}
	check("${tag} ${tag[0]}", "secondary.kube.web kube")
	for _, text := range []string{"$", "${tag[x]}", "$TAG[x]", "$a['b", "100%", "%Q"} {
		if _, err := record.ParseTemplate(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzTemplateAndPath(f *testing.F) {
	f.Add("${tag[-1]}-$a['b']-%Y.$TAG")
	f.Add("a.b.c")
	r := recordtest.Records(f, `{"a":{"b":1}}`)[0]
	f.Fuzz(func(t *testing.T, text string) {
		if template, err := record.ParseTemplate(text); err == nil {
			if name := template.Append(nil, record.Tag{Text: "x.y"}, r.View(), new(record.Finder)); template.IsConstant() && string(name) != text {
				t.Fatalf("plain text became %q", name)
			}
		}
		if p, err := record.ParsePath(text); err == nil {
			fork := r.Fork()
			if fork.Set(p, record.Value{7}) && string(fork.Get(p)) != "\x07" {
				t.Fatal("what was set is not read back")
			}
		}
	})
}

func TestWhereAPlaceholderEnds(t *testing.T) {
	records := recordtest.Tagged(t, containerTag,
		`{"level":"warn","list":[1],"http":{"status":503,"req":{"x-id":"7"}},"user-agent":"curl","kubernetes.namespace_name.x":"forged",
		"kubernetes":{"namespace_name":"own","labels":{"app":"web","app-tier":"front","app.kubernetes.io/name":"shop"}}}`,
		`{"http":{}}`)
	for text, want := range map[string][2]string{
		"$level.x":                                           {"warn.x", "unknown.x"},
		"$kubernetes.namespace_name":                         {"own", "shop"},
		"$.kubernetes.namespace_name.x":                      {"own.x", "shop.x"},
		"$kubernetes.namespace_name-$kubernetes.pod_name":    {"own-web-0", "shop-web-0"},
		"${$.kubernetes.namespace_name}_%{[level]}_${level}": {"own_warn_warn", "shop_unknown_unknown"},
		"$kubernetes.labels.app.logs":                        {"web.logs", "unknown.logs"},
		"$kubernetes['labels'].app-%Y":                       {"web-2026", "unknown-2026"},
		"$kubernetes['labels']['app']-tier":                  {"web-tier", "unknown-tier"},
		"$kubernetes.labels.app-tier":                        {"front", "unknown-tier"},
		"$kubernetes.labels.app.kubernetes.io/name.x":        {"shop.x", "unknown.x"},
		"$http.status.x":                                     {"503.x", "unknown.x"},
		"$http.req.x-id":                                     {"7", "unknown.x-id"},
		"$http.req['x-id']":                                  {"7", "unknown"},
		"$user-agent":                                        {"curl", "unknown-agent"},
		"$http|$list|$kubernetes":                            {"unknown|unknown|unknown", "unknown|unknown|unknown"},
		"%%{level}$$level":                                   {"%{level}$level", "%{level}$level"},
	} {
		template, err := record.ParseTemplate(text)
		if err != nil {
			t.Error(err)
			continue
		}
		for i, r := range records {
			if got := template.Append(nil, record.Tag{Text: "routed"}, r.View(), new(record.Finder)); string(got) != want[i] {
				t.Errorf("%s gives %q for record %d, want %q", text, got, i, want[i])
			}
		}
	}
	for _, text := range []string{"$1", "$tag", "{{ level }}", "[a][b]", "k['a']", "%{+YYYY}", `${record["a"]}`, "${a", "#{ENV['A']}", "$a[0]", "%$a"} {
		if _, err := record.ParseTemplate(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestWhatATemplateReads(t *testing.T) {
	template, err := record.ParseTemplate("$level.x-$kubernetes.pod_name-$TAG[1]-$kubernetes.labels")
	if got := fmt.Sprint(template.Paths()); err != nil || got != "[level kubernetes.pod_name $TAG[1] kubernetes.labels]" {
		t.Errorf("got %s, %v", got, err)
	}
	if warning := template.Warning(); !strings.Contains(warning, "kubernetes.labels is a map") {
		t.Errorf("the warning is %q", warning)
	}
}
