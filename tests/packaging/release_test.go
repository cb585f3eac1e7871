package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
	"sluice/tests/packaging/shipped"
)

// TestRelease builds the last commit, not the work tree.
func TestRelease(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(filepath.Join(testenv.Root(), ".git")); err != nil {
		t.Skip("this is no git checkout")
	}
	const version = "v9.8.7"
	name := "sluice-" + version + "-linux-" + runtime.GOARCH
	scratch := t.TempDir()
	clone := filepath.Join(scratch, "a clone")
	run(t, scratch, "git", "clone", "--quiet", "--no-tags", "file://"+testenv.Root(), clone)
	run(t, clone, "git", "tag", version)

	// The source archive has no git of its own, and lies inside another repository.
	run(t, clone, "git", "archive", "--prefix=source/", "--output=../source.tar", "HEAD")
	run(t, scratch, "git", "clone", "--quiet", "--no-tags", clone, "other")
	run(t, scratch, "tar", "-xf", "source.tar", "-C", "other")
	source := filepath.Join(scratch, "other", "source")

	run(t, clone, "make", "dist", "ARCHES="+runtime.GOARCH)
	run(t, source, "make", "dist", "ARCHES="+runtime.GOARCH)
	run(t, clone, "make", "install", "DESTDIR="+scratch+"/a root", "PREFIX=/opt/sluice")
	dist := filepath.Join(scratch, "dist")
	agent.Must(t, os.Rename(filepath.Join(source, "dist"), dist))
	run(t, dist, "sha256sum", "--check", "SHA256SUMS")
	if output := run(t, dist, "sha256sum", "--check", clone+"/dist/SHA256SUMS"); strings.Count(output, name) != 2 {
		t.Errorf("the clone's checksums, against the source archive's files:\n%s", output)
	}
	agent.Must(t, os.RemoveAll(clone))
	agent.Must(t, os.RemoveAll(source))

	run(t, dist, "tar", "-xf", name+".tar.gz")
	run(t, dist, "tar", "-xf", name+".layer.tar")
	for _, path := range []string{"fluent-bit/etc/fluent-bit.conf", name + "/share/sluice/conf/mongo.yaml", name + "/share/sluice/docs/sluice.schema.json"} {
		_, err := os.Stat(filepath.Join(dist, path))
		agent.Must(t, err)
	}
	for way, prefix := range map[string]string{"install": scratch + "/a root/opt/sluice", "archive": dist + "/" + name, "layer": dist + "/usr/local"} {
		t.Run(way, func(t *testing.T) {
			checkFiles(t, prefix, version)
			runMainJob(t, prefix, version)
		})
	}
}

func checkFiles(t *testing.T, prefix, version string) {
	if output := run(t, prefix, "bin/sluice", "version"); !strings.HasPrefix(output, "sluice "+version+" ") {
		t.Errorf("sluice version printed %q", output)
	}
	licences, err := os.ReadFile(prefix + "/share/sluice/THIRD_PARTY_LICENSES")
	agent.Must(t, err)
	for line := range strings.Lines(run(t, prefix, "go", "version", "-m", "bin/sluice", "lib/sluice/out_sluice.so", "lib/sluice/in_mongo_tail.so")) {
		if fields := strings.Fields(line); fields[0] == "dep" && !strings.Contains(string(licences), "===== "+fields[1]+" ") {
			t.Errorf("the licence of %s is missing", fields[1])
		}
	}
}

// runMainJob routes, throttles, parses and forwards with the installed plugin.
func runMainJob(t *testing.T, prefix, version string) {
	peer := forwardtest.Start(t)
	host := builder.New(t, agent.BestHost(), func() (string, error) { return prefix + "/lib/sluice/out_sluice.so", nil }, agent.Pipeline(`
throttle: {default: {group_by: kubernetes.namespace_name, bucket_size: 2, duration: 1d, clock: event}}
routes: [{match: {labels: {app: api}}, tag: api, processors: [{type: parse_json, field: log, merge: true}]}]
default_route: drop
outputs: [{type: forward, servers: "`+peer.Addr+`"}]`)).Start(t)
	now := time.Now()
	entry := func(app string) forwardtest.Record {
		return forwardtest.Record{Time: now, Body: map[string]any{
			"log": `{"level":"warn"}`, "kubernetes": map[string]any{"namespace_name": app, "labels": map[string]any{"app": app}},
		}}
	}
	agent.Must(t, host.Send("kube", forwardtest.Encode(entry("web"), entry("api"), entry("api"), entry("api"))))
	peer.Await(t, 2)
	agent.Must(t, host.Stop())
	records := peer.Records()
	if len(records) != 2 || slices.ContainsFunc(records, func(r forwardtest.Record) bool { return r.Tag != "api" || r.Body["level"] != "warn" }) {
		t.Errorf("the peer got %v", records)
	}
	if host.Logged("version="+version) != 1 {
		t.Errorf("the start-up line lacks the version:\n%s", host.Log())
	}
}

func TestVersionWithoutGitOrArchive(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/build/version.sh", shipped.Read(t, "build/version.sh"))
	write(t, dir+"/build/revision", "$Format:%h$\n")
	if version := run(t, dir, "bash", "build/version.sh"); version != "dev\n" {
		t.Errorf("the version is %q", version)
	}
}

func TestGlibcCheck(t *testing.T) {
	t.Parallel()
	script, plugin := filepath.Join(testenv.Root(), "build", "check-glibc.sh"), built(t, builder.Plugin)
	run(t, "", script, "2.100", plugin)
	if output, err := exec.Command(script, "2.9", plugin).CombinedOutput(); err == nil || !strings.Contains(string(output), "newer than 2.9") {
		t.Errorf("against an old glibc: %v\n%s", err, output)
	}
}
