package pipeline_test

import (
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sluice/internal/config"
	"sluice/internal/pipeline"
	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/telemetry"
	"sluice/internal/testenv"
)

// fakeHost plays a Fluent Bit with sections that each have a Config_File.
type fakeHost struct {
	*testing.T
	dir       string
	storage   string // "" for none
	agent     *pipeline.Agent
	instances []*pipeline.Instance
	reloading atomic.Bool

	mu  sync.Mutex
	log strings.Builder
}

func newFakeHost(t *testing.T, withStorage bool) *fakeHost {
	t.Parallel()
	p := &fakeHost{T: t, dir: t.TempDir(), agent: new(pipeline.Agent)}
	if withStorage {
		p.storage = p.path("storage")
	}
	t.Cleanup(func() {
		p.stop(false)
		if t.Failed() {
			t.Log(p.log.String())
		}
	})
	return p
}

func (p *fakeHost) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(line)
}

func (p *fakeHost) logged(text string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Count(p.log.String(), text)
}

func (p *fakeHost) awaitLog(text string, times int) {
	p.Helper()
	testenv.Eventually(p, fmt.Sprintf("the log to say %q", text), func() bool { return p.logged(text) >= times })
}

func (p *fakeHost) path(name string) string { return filepath.Join(p.dir, name) }

func (p *fakeHost) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *fakeHost) write(name, text string) {
	p.must(os.MkdirAll(filepath.Dir(p.path(name)), 0o700))
	p.must(os.WriteFile(p.path("next"), []byte(text), 0o600))
	p.must(os.Rename(p.path("next"), p.path(name)))
}

// tryStart starts a section for each file, whose name is also its Match.
func (p *fakeHost) tryStart(files ...string) bool {
	for _, file := range files {
		keys := func(name string) (string, config.Origin, bool) {
			return p.path(file), config.Origin{}, name == "config_file"
		}
		host := pipeline.Host{StoragePath: p.storage, StorageKnown: true, Match: file, Reloading: p.reloading.Load}
		instance := p.agent.Start(keys, host, func(source string) *slog.Logger { return telemetry.NewLog(p, source, slog.LevelInfo) })
		if instance == nil {
			return false
		}
		p.instances = append(p.instances, instance)
	}
	p.agent.Run()
	return true
}

func (p *fakeHost) start(files ...string) {
	p.Helper()
	if !p.tryStart(files...) {
		p.Fatal("it does not start")
	}
}

// stop ends the instances, and unless that is for a reload, all that the process remembers.
func (p *fakeHost) stop(reload bool) {
	p.reloading.Store(reload)
	for _, instance := range p.instances {
		p.agent.Stop(instance)
	}
	p.instances = nil
	p.reloading.Store(false)
	if !reload {
		p.agent = new(pipeline.Agent)
	}
}

func (p *fakeHost) send(section int, numbers ...int) {
	p.Helper()
	for _, n := range numbers {
		if !p.instances[section].Flush(record.Tag{Text: "t"}, recordtest.Chunk(p, fmt.Sprintf(`{"n":%d}`, n))) {
			p.Fatal("a chunk was refused")
		}
	}
}

func (p *fakeHost) expect(file string, bodies ...string) {
	p.Helper()
	testenv.Eventually(p, fmt.Sprint(len(bodies), " lines in ", file), func() bool {
		text, _ := os.ReadFile(p.path(file))
		return strings.Count(string(text), "\n") >= len(bodies)
	})
	if got := strings.Join(readLines(p.T, p.path(file)), ""); got != "t "+strings.Join(bodies, "t ") {
		p.Fatalf("%s holds %s, want %s", file, got, bodies)
	}
}

func (p *fakeHost) metric(name string) (sum float64) {
	families, err := p.instances[0].Scope().Metrics.Gather()
	p.must(err)
	for _, family := range families {
		for _, series := range family.Metric {
			if family.GetName() == name {
				sum += series.GetGauge().GetValue() + series.GetCounter().GetValue()
			}
		}
	}
	return sum
}

// An output under this path is down, since a file is in the way.
const down = "outputs: [{name: out, type: file, path: /dev/null/x}]\n"

func to(file string) string { return "outputs: [{name: out, type: file, path: " + file + "}]\n" }

func withAndWithoutStorage(t *testing.T, test func(*fakeHost)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(newFakeHost(t, false)) })
	t.Run("disk", func(t *testing.T) { test(newFakeHost(t, true)) })
}

func TestBacklogsAndCountsFollowTheirSectionsThroughAReload(t *testing.T) {
	withAndWithoutStorage(t, func(p *fakeHost) {
		const quota = "throttle: {default: {bucket_size: 2, duration: 10000d}}\n"
		p.write("a.yaml", quota+down)
		p.write("b.yaml", quota+down)
		p.start("a.yaml", "b.yaml")
		p.send(0, 1)
		p.send(1, 2)
		p.stop(true)
		p.write("a.yaml", quota+to("a"))
		p.write("b.yaml", quota+to("b"))
		p.start("b.yaml", "a.yaml")
		p.send(1, 3, 4)
		p.stop(false)
		p.expect("a", `{"n":1}`, `{"n":3}`)
		p.expect("b", `{"n":2}`)
	})
}

func TestAStateFolderThatCannotBeUsedStopsTheStart(t *testing.T) {
	for _, id := range []string{"", "id: one\n"} {
		t.Run(id, func(t *testing.T) {
			p := newFakeHost(t, true)
			p.write("p.yaml", id+down)
			p.start("p.yaml")
			if info, err := os.Stat(p.path("storage/.sluice")); err != nil || info.Mode().Perm() != 0o700 {
				t.Errorf("the folder is %v, %v", info, err)
			}
			first, instances := p.agent, p.instances
			p.agent, p.instances = new(pipeline.Agent), nil
			if p.tryStart("p.yaml") || p.logged("locked by another process") != 1 {
				t.Error("a second agent started")
			}
			p.agent, p.instances = first, instances
			p.stop(false)

			p.write("storage/.sluice/version", "2\n")
			if p.tryStart("p.yaml") || p.logged("newer sluice") != 1 {
				t.Error("it started on a newer version's state")
			}
			p.write("p.yaml", id+down+"state_dir: /dev/null/state")
			if p.tryStart("p.yaml") || p.logged("not a directory") == 0 {
				t.Error("it started without its folder")
			}
		})
	}
}

const applied = "applied the changed configuration"

func TestALiveChange(t *testing.T) {
	withAndWithoutStorage(t, func(p *fakeHost) {
		const quota = "throttle: {default: {bucket_size: 4, duration: 10000d}}\n"
		p.write("p.yaml", quota+down)
		p.start("p.yaml")
		p.send(0, 1)

		p.write("p.yaml", quota+to("out")+"processors: [{type: modify, set: {v: 2}}]\nroutes: [{name: all}]\nmetrics_listen: 127.0.0.1:1")
		p.awaitLog("route all added, route default_route removed, output out changed, metrics_listen added, processors added", 1)
		p.awaitLog("metrics_listen cannot change", 1)
		p.send(0, 2)
		p.expect("out", `{"n":1}`, `{"n":2,"v":2}`)

		p.write("p.yaml", quota+to("other")+"processors: [{type: nothing}]")
		p.awaitLog("p.yaml:3", 1)
		p.awaitLog("is not applied", 1)
		testenv.Eventually(p, "the metric", func() bool { return p.metric("sluice_config_ok") == 0 })
		p.send(0, 3)

		p.write("p.yaml", quota+to("out"))
		p.awaitLog("valid again", 1)
		p.send(0, 4, 5)
		p.expect("out", `{"n":1}`, `{"n":2,"v":2}`, `{"n":3,"v":2}`, `{"n":4}`)
		routes := p.instances[0].Scope().Metrics.LabelValues("route")
		if p.metric("sluice_records_dropped_total") != 1 || p.logged(applied) != 2 || len(routes) != 1 {
			p.Errorf("the quota was refilled, or changes or routes are miscounted: %v", routes)
		}
	})
}

func TestARemovedOutputKeepsItsBacklogForItsReturn(t *testing.T) {
	withAndWithoutStorage(t, func(p *fakeHost) {
		p.write("p.yaml", "flush_timeout: 200ms\n"+down)
		p.start("p.yaml")
		p.send(0, 1)
		p.write("p.yaml", "flush_timeout: 200ms\noutputs: [{name: other, type: file, path: other}]")
		p.awaitLog("no output owns", 1)
		p.send(0, 2)
		p.write("p.yaml", to("out"))
		p.expect("out", `{"n":1}`)
		p.expect("other", `{"n":2}`)
	})
}

func TestIncludedFilesAndAConfigMapsSwap(t *testing.T) {
	p := newFakeHost(t, false)
	swap := func(version string, tenants map[string]string) {
		p.write(version+"/p.yaml", "include: [tenants/*.yaml]\ndefault_route: drop\n"+to("unused"))
		p.must(os.MkdirAll(p.path(version+"/tenants"), 0o700))
		for name, text := range tenants {
			p.write(version+"/tenants/"+name, text)
		}
		p.must(os.Symlink(version, p.path("link")))
		p.must(os.Rename(p.path("link"), p.path("..data")))
	}
	swap("..1", nil)
	p.must(os.Symlink("..data/p.yaml", p.path("p.yaml")))
	p.must(os.Symlink("..data/tenants", p.path("tenants")))
	p.start("p.yaml")

	const shop = "routes: [{name: shop, outputs: shop}]\nquotas: [{name: shop, bucket_size: 1, duration: 10000d}]\n"
	outputs := fmt.Sprintf("outputs: [{name: shop, type: file, path: %s}]", p.path("shop"))
	swap("..2", map[string]string{"shop.yaml": shop + outputs, "empty.yaml": "", ".#shop.yaml": "["})
	p.awaitLog("route shop added", 1)
	p.send(0, 1, 2)
	p.expect("shop", `{"n":1}`)

	swap("..3", map[string]string{"shop.yaml": shop + outputs, "thief.yaml": "\n" + shop + outputs})
	p.awaitLog("is not applied", 1)
	for line := 2; line <= 4; line++ {
		if p.logged(fmt.Sprint("tenants/thief.yaml:", line)) != 1 {
			t.Errorf("the clash in line %d is not reported", line)
		}
	}
}

func TestTheLastGoodFilesRunAfterARestart(t *testing.T) {
	testenv.Slow(t)
	t.Setenv("SLUICE_TEST_SECRET", "hunter2")
	for name, stateDir := range map[string]string{"in the host's storage": "", "in state_dir": "state_dir: state\n"} {
		t.Run(name, func(t *testing.T) {
			p := &fakeHost{T: t, dir: t.TempDir(), agent: new(pipeline.Agent)}
			if stateDir == "" {
				p.storage = p.path("storage")
			}
			defer p.stop(false)
			good := stateDir + to("out") + "throttle: {path: q.yaml}\ninclude: [more.yaml]\n"
			p.write("p.yaml", good+"processors: [")
			if p.tryStart("p.yaml") {
				t.Fatal("it started with no good pipeline")
			}
			if p.logged("[error]") != 1 {
				t.Errorf("one mistake gave:\n%s", &p.log)
			}
			p.write("p.yaml", good)
			p.write("q.yaml", "default: {bucket_size: 3, duration: 10000d}")
			p.write("more.yaml", `routes: [{processors: [{type: modify, set: {v: "${SLUICE_TEST_SECRET}"}}]}]`)
			p.start("p.yaml")
			for n, file := range []string{"q.yaml", "more.yaml", "p.yaml"} {
				p.stop(false)
				p.write(file, stateDir+"routes: [")
				p.start("p.yaml")
				p.send(0, n)
			}
			p.send(0, 9)
			if p.metric("sluice_config_ok") != 0 || p.logged("the last good one runs") != 3 {
				t.Error("the invalid files are not reported")
			}
			p.stop(false)
			p.expect("out", `{"n":0,"v":"hunter2"}`, `{"n":1,"v":"hunter2"}`, `{"n":2,"v":"hunter2"}`)
			p.must(filepath.WalkDir(p.dir, func(path string, _ fs.DirEntry, err error) error {
				if text, _ := os.ReadFile(path); strings.Contains(string(text), "hunter2") && filepath.Base(path) != "out" {
					t.Errorf("%s holds the secret", path)
				}
				return err
			}))
		})
	}
}

func TestWithoutAStateFolderTheLastGoodPipelineOutlivesAReload(t *testing.T) {
	p := newFakeHost(t, false)
	p.write("p.yaml", to("out"))
	p.start("p.yaml")
	p.stop(true)
	p.must(os.Remove(p.path("p.yaml")))
	p.start("p.yaml")
	p.send(0, 1)
	p.expect("out", `{"n":1}`)
	p.write("p.yaml", to("mended"))
	p.awaitLog("valid again", 1)
}

func TestAnOutputThatReloadsRemoveAndBringBack(t *testing.T) {
	for _, live := range []bool{false, true} {
		t.Run(fmt.Sprint(live), func(t *testing.T) {
			p := newFakeHost(t, false)
			const both = "outputs: [{name: out, type: file, path: dir/a}, {name: b, type: file, path: dir/b}]"
			p.write("dir", "in the way")
			p.write("p.yaml", both)
			p.start("p.yaml")
			p.send(0, 1)
			p.stop(true)
			p.write("p.yaml", to("dir/a"))
			p.start("p.yaml")
			if !live {
				p.stop(true)
			}
			p.must(os.Remove(p.path("dir")))
			p.write("p.yaml", both)
			if !live {
				p.start("p.yaml")
			}
			p.expect("dir/a", `{"n":1}`)
			p.expect("dir/b", `{"n":1}`)
		})
	}
}

func TestAReloadThatEndsTheProcessStillUsesTheSecondary(t *testing.T) {
	p := newFakeHost(t, false)
	p.write("p.yaml", "outputs: [{name: out, type: file, path: /dev/null/x, secondary: spill}, {name: spill, type: file, path: spill}]")
	p.start("p.yaml")
	p.send(0, 1)
	p.stop(true)
	if _, err := os.Stat(p.path("spill")); err == nil {
		t.Fatal("a reload used the secondary")
	}
	p.agent.Exit()
	p.expect("spill", `{"n":1}`)
}
