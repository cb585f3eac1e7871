package node

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/internal/testenv/kubetest"
	"sluice/tests/agent"
)

// Each line is a stream, a flag and the text.
var (
	plainLines = []string{
		"stdout F GET / 200", "stderr F warning: \"quoted\" \\ \t é 日本語 🙂", "stdout F   indented, and ends in spaces  ",
		`stdout F {"level":"info","status":200,"ratio":0.5,"user":{"id":7,"tags":["a",null]}}`, `stdout F {"cut":`,
		"stdout P one ", "stderr F between", "stdout P " + strings.Repeat("long ", 3000), "stdout F line",
		"stdout F 2026-01-01T00:00:00.000000000Z stderr F looks like a line of the runtime",
	}
	traceLines = []string{
		"stderr F java.lang.IllegalStateException: no stock", "stderr F \tat shop.Cart.add(Cart.java:41)",
		"stderr F Caused by: java.sql.SQLException: timeout", "stderr F \tat shop.Db.query(Db.java:17)", "stderr F \t... 3 more",
		"stderr F after java",
		"stderr F Traceback (most recent call last):", "stderr F   File \"cart.py\", line 3, in add", "stderr F     stock[item] -= 1", "stderr F shop.OutOfStock: pear",
		"stderr F after python",
		"stderr F panic: no stock", "stderr F ", "stderr F goroutine 1 [running]:", "stderr F main.main()", "stderr F \t/app/main.go:9 +0x1a",
		"stderr F after go",
	}
)

func (n *node) write(pod kubetest.Pod, format func(time.Time, string, string, string) string, lines []string) {
	var text strings.Builder
	for i, line := range lines {
		parts := strings.SplitN(line, " ", 3)
		fmt.Fprintln(&text, format(time.Date(2026, 3, 4, 5, 6, i, 123456789, time.UTC), parts[0], parts[1], parts[2]))
	}
	agent.Must(n.t, os.WriteFile(filepath.Join(n.logs, pod.FileName()), []byte(text.String()), 0o600))
}

func (n *node) tail(keys string) string {
	return fmt.Sprintf("[INPUT]\n    Name tail\n    Path %s/*.log\n    Read_from_Head On\n    Buffer_Max_Size 1M\n%s", n.logs, keys)
}

func TestRecordsEqualThoseOfFluentBitsOwnChain(t *testing.T) {
	testenv.Program(t, "fluent-bit")
	n := newNode(t)
	labels := map[string]string{"app.kubernetes.io/name": "web", "empty": "", "number": "1"}
	n.write(n.run("cri.with.dots", labels, map[string]string{"note": "two\nlines"}), kubetest.CRILine, plainLines)
	n.write(n.run("docker", labels, nil), kubetest.DockerLine, plainLines)
	n.write(n.run("bare", nil, nil), kubetest.CRILine, plainLines[:1])
	n.write(n.run("traces", labels, nil), kubetest.CRILine, traceLines)
	want := 2*8 + 1 + 6
	for i, c := range []struct {
		kept     int
		suffixes []string
	}{
		{0, []string{"=true"}}, {1, []string{"_stderr=true"}}, {2, []string{"-other=true"}}, {2, []string{"=true", "-app=false"}},
		{1, []string{"-app=true", "_stdout-app=false"}}, {0, []string{"=true", "_stdout=false"}},
	} {
		annotations := map[string]string{}
		for _, suffix := range c.suffixes {
			key, value, _ := strings.Cut("fluentbit.io/exclude"+suffix, "=")
			annotations[key] = value
		}
		n.write(n.run(fmt.Sprint("exclude-", i), nil, annotations), kubetest.CRILine, plainLines[:2])
		want += c.kept
	}

	native := forwardtest.Start(t)
	host, port, _ := strings.Cut(native.Addr, ":")
	builder.New(t, agent.FluentBit, builder.Plugin, agent.Config{Sections: n.tail("    Tag kube.*\n    multiline.parser cri, docker\n") +
		"[FILTER]\n    Name multiline\n    Match kube.*traces*\n    multiline.key_content log\n    multiline.parser java, python, go\n" +
		n.api.Filter(n.dir, n.logs) + "    Merge_Log On\n    K8S-Logging.Exclude On\n" +
		fmt.Sprintf("[OUTPUT]\n    Name forward\n    Match *\n    Host %s\n    Port %s\n", host, port),
	}).Start(t)

	const settings = "annotations: on, allow_exclude: on, multiline: [java, python, go]"
	for _, setup := range []struct{ tail, settings string }{
		{"    Tag kube\n    Path_Key file\n    Offset_Key offset\n", settings + ", path_key: file, offset_key: offset"},
		{"    Tag kube.*\n", settings},
	} {
		receiver := forwardtest.Start(t)
		config := agent.Pipeline(n.pipeline(receiver, setup.settings)+"processors: [{type: parse_json, field: log, merge: true}]", "Workers 1")
		config.Sections = n.tail(setup.tail)
		builder.New(t, agent.FluentBit, builder.Plugin, config).Start(t)

		// These are the differences that docs/kubernetes.md lists.
		var theirs []forwardtest.Record
		testenv.Eventually(t, "the records of Fluent Bit's chain", func() bool {
			theirs = slices.DeleteFunc(native.Records(), func(r forwardtest.Record) bool { return r.Body["log"] == "shop.OutOfStock: pear" })
			return len(theirs) >= want
		})
		for _, r := range theirs {
			delete(r.Body, "time")
			delete(r.Body, "_p")
			r.Body["log"] = strings.TrimSuffix(r.Body["log"].(string), "\n")
		}
		got, wanted := describe(receiver.Await(t, want)), describe(theirs)
		for _, text := range got {
			if !slices.Contains(wanted, text) {
				t.Errorf("only sluice has %.1200s", text)
			}
		}
		for _, text := range wanted {
			if !slices.Contains(got, text) {
				t.Errorf("only Fluent Bit has %.1200s", text)
			}
		}
		if len(got) != len(wanted) {
			t.Errorf("sluice has %d records, and Fluent Bit %d", len(got), len(wanted))
		}
	}
}

func describe(records []forwardtest.Record) (texts []string) {
	for _, r := range records {
		body, _ := json.Marshal(r.Body) // it was decoded from msgpack, with text for keys
		texts = append(texts, r.Time.UTC().Format(time.RFC3339Nano)+" "+string(body))
	}
	return texts
}

func TestRecordsOfFluentBitsFilterAreLeftAlone(t *testing.T) {
	testenv.Program(t, "fluent-bit")
	n, receiver := newNode(t), forwardtest.Start(t)
	n.write(n.run("web", map[string]string{"app": "web"}, nil), kubetest.CRILine, plainLines[:1])
	config := agent.Pipeline(n.pipeline(receiver, "annotations: off"), "Workers 1")
	config.Sections = n.tail("    Tag kube.*\n    multiline.parser cri\n") + n.api.Filter(n.dir, n.logs) + "    Labels Off\n"
	builder.New(t, agent.FluentBit, builder.Plugin, config).Start(t)
	if r := receiver.Await(t, 1)[0]; labelsOf(r) != nil || r.Body["kubernetes"] == nil || r.Body["_p"] != "F" {
		t.Errorf("got %v", r.Body)
	}
}
