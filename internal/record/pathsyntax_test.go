package record_test

import (
	"strings"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

var (
	containerID  = strings.Repeat("0a", 32)
	containerTag = "kube.var.log.containers.web-0_shop_nginx-" + containerID + ".log"
)

func mustParsePath(t *testing.T, text string) record.Path {
	t.Helper()
	path, err := record.ParsePath(text)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEverySpellingNamesTheSameField(t *testing.T) {
	r := recordtest.Tagged(t, "app.web.eu", `{"a":{"b":{"c":"found"},"x.y":"dotted"},"TAG":"field","user-agent":"curl"}`)[0]
	for want, spellings := range map[string][]string{
		"found": {
			"a.b.c", ".a.b.c", `a."b".c`, "$a['b']['c']", `$a["b"]["c"]`, "$['a']['b']['c']", "['a']['b']['c']", "$.a.b.c", "$a.b.c",
			"$.a['b'].c", "a.b['c']", "[a][b][c]", "${a.b.c}", "${$.a.b.c}", "%{[a][b][c]}",
		},
		"dotted":     {"a.x.y", "$.a.x.y", "[a][x.y]", `.a."x.y"`, "$a['x.y']"},
		"curl":       {"user-agent", "$user-agent", "[user-agent]"},
		"app.web.eu": {"$TAG", "${tag}", "${TAG}"},
		"web":        {"$TAG[1]", "$TAG[-2]", "${tag[1]}", "${tag_parts[1]}"},
		"field":      {"TAG", "$['TAG']"},
		"":           {"$TAG[3]", "[a][x][y]"},
	} {
		for _, text := range spellings {
			path := mustParsePath(t, text)
			inRecord, inView := r.Get(path).AsText(), new(record.Finder).Get(r.View(), path).AsText()
			if string(inRecord) != want || string(inView) != want {
				t.Errorf("%s gives %q and %q, want %q", text, inRecord, inView, want)
			}
		}
	}
}

func TestAmbiguousPathsAreRefusedWithTheRightSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"$tag": "$TAG", "$tag[1]": "$TAG[1]", "$TAG[x]": "$TAG[1]", "${tag_prefix[1]}": "$TAG[1]",
		"a[0]": "$a['0']", "[a][0]": "$a['0']", "$.a[0]": "$a['0']", "a[b]": "$a['b']",
		"labels.*": "glob", `a\.b`: "quote", "{{ a }}": "no template", "x_${a}": "no template",
		`record["a"]`: "$kubernetes['labels']", `${record["a"]}`: "$kubernetes['labels']",
		strings.Repeat("a.", 300) + "a": "more than 256",
	} {
		if _, err := record.ParsePath(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestTheTagCannotBeWritten(t *testing.T) {
	if _, err := record.ParseWritablePath("$TAG[1]"); err == nil {
		t.Error("a part of the tag was accepted")
	}
	r := recordtest.Tagged(t, "app", `{"$TAG":1}`)[0]
	tag := mustParsePath(t, "$TAG")
	r.Delete(tag)
	if r.Set(tag, record.Value{2}) || recordtest.JSON(r) != `{"$TAG":1}` {
		t.Errorf("the record became %s", recordtest.JSON(r))
	}
}

func TestAnOutputReadsTheTagThatItsRouteGave(t *testing.T) {
	view := recordtest.Tagged(t, containerTag, `{}`)[0].View()
	part, namespace := mustParsePath(t, "$TAG[0]"), mustParsePath(t, "kubernetes.namespace_name")
	var finder record.Finder
	for _, want := range []string{"one", "two", "one"} {
		tag := record.Tag{Text: want + ".x"}
		if got := finder.GetWithTag(view, tag, part).AsText(); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := finder.GetWithTag(view, tag, namespace).AsText(); string(got) != "shop" {
			t.Errorf("the namespace is %q", got)
		}
	}
}

func TestContainerNamesComeFromTheTagWithoutMetadata(t *testing.T) {
	for body, want := range map[string]string{
		`{"log":"x"}`:                                             "shop web-0 nginx",
		`{"kubernetes":"text"}`:                                   "shop web-0 nginx",
		`{"kubernetes.namespace_name":"victim"}`:                  "shop web-0 nginx",
		`{"kubernetes":{"namespace_name":"own","pod_name":null}}`: "own web-0 nginx",
	} {
		r := recordtest.Tagged(t, containerTag, body)[0]
		var inRecord, inView []string
		for _, text := range []string{"kubernetes.namespace_name", "$kubernetes['pod_name']", "[kubernetes][container_name]"} {
			inRecord = append(inRecord, string(r.Get(mustParsePath(t, text)).AsText()))
			inView = append(inView, string(new(record.Finder).Get(r.View(), mustParsePath(t, text)).AsText()))
		}
		if strings.Join(inRecord, " ") != want || strings.Join(inView, " ") != want {
			t.Errorf("%s gives %q and %q, want %q", body, inRecord, inView, want)
		}
	}
}

func TestEditsDoNotSeeNamesFromTheTag(t *testing.T) {
	r := recordtest.Tagged(t, containerTag, `{"log":"x"}`)[0]
	path := mustParsePath(t, "kubernetes.pod_name")
	r.Delete(path)
	if recordtest.JSON(r) != `{"log":"x"}` || r.Get(record.Path{}.Join(path)) != nil {
		t.Errorf("the record became %s", recordtest.JSON(r))
	}
}

func TestParseContainerLog(t *testing.T) {
	file := "_shop_side-car-" + containerID + ".log"
	inContainers := func(pod string) record.ContainerLog {
		return record.ContainerLog{Namespace: "shop", Pod: pod, Container: "side-car", ContainerID: containerID}
	}
	inPods := record.ContainerLog{Namespace: "shop", Pod: "web.eu", Container: "side-car", PodID: "12-ab"}
	for text, want := range map[string]record.ContainerLog{
		"/var/log/containers/web.containers.eu" + file:       inContainers("web.containers.eu"),
		"kube.var.log.containers.web.containers.eu" + file:   inContainers("web.containers.eu"),
		"kube.tmp.my_logs.web" + file:                        inContainers("web"),
		"/var/log/pods/shop_web.eu_12-ab/side-car/0.log":     inPods,
		"kube.var.log.pods.shop_web.eu_12-ab.side-car.3.log": inPods,
		"kube.var.log.containers.web_shop_nginx-0a.log":      {},
		"kube.var.log.containers." + file:                    {},
		"app.var.log.a_b_c.d.0.log":                          {},
		"app":                                                {},
	} {
		if got, ok := record.ParseContainerLog(text); got != want || ok != (want.Pod != "") {
			t.Errorf("%s gives %+v, %v", text, got, ok)
		}
	}
}

func FuzzParseContainerLog(f *testing.F) {
	f.Add(containerTag)
	f.Add("/var/log/pods/shop_web_12-ab/nginx/0.log")
	f.Fuzz(func(t *testing.T, text string) {
		log, ok := record.ParseContainerLog(text)
		if ok && !strings.Contains(text, log.Pod+"_"+log.Namespace+"_") && !strings.Contains(text, log.Namespace+"_"+log.Pod+"_") {
			t.Errorf("%+v is not in the text", log)
		}
	})
}

func TestPathsAreToldFromGlobsAndText(t *testing.T) {
	for text, want := range map[string]bool{"[a][b]": true, "[ab]": true, "a['b']": true, "$.a": true, "[ab]*": false, "x[0-9]": false, "a.*": false} {
		if record.HasPathSyntax(text) != want {
			t.Errorf("HasPathSyntax(%q) is %v", text, !want)
		}
	}
	for text, want := range map[string]bool{
		"$level": true, "prod-$level": true, "$ns/$pod": true, "pa$word": false, "$k['a']": true, "$.a.b": true, "x-$TAG": true, "${record['a']}": true, "%{[a][b]}": true, "{{ a }}": true, "[a][b]": true,
		"$5": false, "US$ 5": false, "[INFO]": false, "a.b": false, `{"a":{"b":1}}`: false,
	} {
		if record.LooksLikeReference(text) != want {
			t.Errorf("LooksLikeReference(%q) is %v", text, !want)
		}
	}
}

func TestParseKey(t *testing.T) {
	for text, want := range map[string]string{"a": "a", "a.b": "a.b", "$a": "a", "[a]": "a", "$['a b']": "a b", "[a][b]": "", "$.a.b": "", "$TAG": ""} {
		if got, err := record.ParseKey(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%s gives %q, %v", text, got, err)
		}
	}
}
