package throttle

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// quotasFile is in the Fluentd plugin's format, and uses every key of it.
func quotasFile(limitOfB int) string {
	return fmt.Sprintf(`---
quotas:
- name: a
  description: the first team
  group_by:
  - tenant.id
  match_by:
    tenant.team: a
  bucket_size: 3
  duration: 60s
  action: drop
- name: b
  group_by: []
  match_by:
      tenant.team: "b"
  bucket_size: %d
  duration: 2m
  action: reemit
  use_approx_rate: true
default:
  description: everyone else
  group_by:
    - tenant.team
  bucket_size: -1
  duration: 1d
  action: drop`, limitOfB)
}

const teamA, teamB = `{"tenant":{"team":"a"}}`, `{"tenant":{"team":"b"}}`

func fileRig(t *testing.T, text string) (r *rig, path string) {
	path = filepath.Join(t.TempDir(), "quotas.yaml")
	write(t, path, text)
	return loadRig(t, fmt.Sprintf("path: %q", path)), path
}

func TestFileLoadsHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{quotasFile(5), "\ufeff" + strings.ReplaceAll(quotasFile(5), "\n", "\r\n") + "\r\n\r\n"} {
		r, _ := fileRig(t, text)
		same(t, "findings", r.report.Findings(), "[]")
		r.expect(9, teamA, 3)
		r.expect(9, teamB, 5)
		r.expect(9, `{}`, 9)
	}
}

func TestFaultInTheFileStopsTheStart(t *testing.T) {
	r, path := fileRig(t, strings.Replace(quotasFile(5), "action: reemit", "actoin: reemit", 1))
	same(t, "error", r.report.Err(), path+`:18: quotas[1]: unknown key "actoin"; did you mean "action"?`)
}

func TestEditKeepsTheCountsOfUnchangedQuotas(t *testing.T) {
	r, path := fileRig(t, quotasFile(5))
	r.expect(2, teamA, 2)
	r.expect(9, teamB, 5)
	write(t, path, strings.Replace(quotasFile(7), "quotas:\n", "quotas:\n- {name: new, match_by: x=y, bucket_size: -1}\n", 1))
	r.file.refresh()
	r.expect(9, teamA, 1)
	r.expect(9, teamB, 2) // the raised limit, less what has passed
	same(t, "series", r.metric("quota_records_total", "quota"), "map[a:11 b:18 default:0 new:0]")

	write(t, path, "quotas: []")
	r.file.refresh()
	r.expect(9, teamA, 9)
	same(t, "series", r.metric("quota_records_total", "quota"), "map[]")
}

func TestBrokenEditLeavesTheOldQuotas(t *testing.T) {
	r, path := fileRig(t, quotasFile(5))
	r.expect(9, teamA, 3)
	check := func(want string) {
		t.Helper()
		r.file.refresh()
		r.file.refresh()
		r.expect(9, teamA, 0)
		same(t, "quota_file_ok", r.metric("quota_file_ok", "throttle"), "map[top:0]")
		if lines := r.logged(want); len(lines) != 1 || !strings.Contains(lines[0], "[error]") || !strings.Contains(lines[0], "previous quotas stay in force") {
			t.Errorf("want one error with %q in %q", want, r.logged(""))
		}
	}
	must(t, os.Remove(path))
	check("no such file")
	for text, want := range map[string]string{
		"":                 "is empty",
		"quotas: [":        "not valid YAML",
		"quotas: []\nx: 1": "quotas.yaml:2: unknown key",
		quotasFile(-5):     "quotas.yaml:16: quotas[1].bucket_size",
	} {
		write(t, path, text)
		check(want)
	}
	write(t, path, quotasFile(5))
	r.file.refresh()
	r.expect(9, teamA, 0)
	same(t, "quota_file_ok", r.metric("quota_file_ok", "throttle"), "map[top:1]")
}

// The kubelet points the link ..data at a new folder. The file's own link stays as it is.
func TestConfigMapSwapIsSeen(t *testing.T) {
	dir := t.TempDir()
	publish := func(version, text string) {
		write(t, filepath.Join(dir, version, "quotas.yaml"), text)
		must(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
		must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	}
	publish("..1", quotasFile(5))
	must(t, os.Symlink("..data/quotas.yaml", filepath.Join(dir, "quotas.yaml")))
	r := newRig(t, fmt.Sprintf("path: %q", filepath.Join(dir, "quotas.yaml")))
	r.Start()
	r.expect(9, teamA, 3)

	publish("..2", quotasFile(7))
	must(t, os.RemoveAll(filepath.Join(dir, "..1")))
	testenv.Eventually(t, "the reload", func() bool {
		r.expect(1, teamA, 0)
		return len(r.logged("reloaded")) == 1
	})
	r.expect(9, teamB, 7)
}

func TestEmptyMatchByTakesEverythingInlineAndNothingInAFile(t *testing.T) {
	for _, empty := range []string{"{}", "[]"} {
		quotas := `quotas: [{match_by: ` + empty + `, bucket_size: 2, duration: 1m}]`
		newRig(t, quotas).expect(5, teamA, 2)
		r, _ := fileRig(t, quotas)
		r.expect(5, teamA, 5)
		if findings := fmt.Sprint(r.report.Findings()); r.report.Err() != nil || !strings.Contains(findings, "never applies") {
			t.Errorf("%s: findings %s", empty, findings)
		}
	}
}

func TestDurationsInWords(t *testing.T) {
	for text, want := range map[string]string{
		"60sec": "1m0s", "90 seconds": "1m30s", "1min": "1m0s", "5mins": "5m0s", "2Hours": "2h0m0s", "1hr": "1h0m0s", "1day": "24h0m0s",
	} {
		r, _ := fileRig(t, "default: {bucket_size: 2, duration: "+text+"}")
		same(t, text, r.Explain(r.copies(1, teamA)[0]).Limit, "2 records per "+want)
	}
}
