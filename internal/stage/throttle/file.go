package throttle

import (
	"bytes"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/internal/config"
	"sluice/internal/telemetry"
)

// quotaFile follows a file of quotas by reading it whole, by name, on every tick. Unlike change
// events and modification times, that sees an edit, a rename and a ConfigMap's swapped symlink alike.
type quotaFile struct {
	path       string
	throttle   *Throttle
	ok         prometheus.Gauge
	failureLog *telemetry.RateLimitedLog

	inForce atomic.Pointer[[]byte] // the latest text that was valid

	text  []byte // as last read
	fault error  // what is wrong with text
}

// settleTime is how long new content must stay the same, lest it be half of what is being written.
const settleTime = 100 * time.Millisecond

func newQuotaFile(path string, t *Throttle) *quotaFile {
	return &quotaFile{path: path, throttle: t, ok: t.scope.Metrics.QuotaFileOK.WithLabelValues(t.name)}
}

// QuotaFile returns the path of the quota file and the text of it that is in force, or "" if there is none.
func (t *Throttle) QuotaFile() (path string, text []byte) {
	if t.file == nil || t.file.inForce.Load() == nil {
		return "", nil
	}
	return t.file.path, *t.file.inForce.Load()
}

// load reads the file for the first time, and reports faults with those of the setting that names it.
func (f *quotaFile) load(at config.Node) *QuotaList {
	text, err := at.Report().ReadText(f.path)
	if err != nil {
		at.Errorf("%v", err)
		return &QuotaList{}
	}
	f.text = text
	f.inForce.Store(&text)
	f.ok.Set(1)
	return f.decode(at.Report())
}

func (f *quotaFile) decode(report *config.Report) *QuotaList {
	list, root := &QuotaList{}, report.FileText(f.path, f.text)
	if root.Kind() == config.Missing {
		root.Errorf("is empty; a file without limits holds quotas: []")
	}
	root.Decode(list)
	for i := range list.Quotas {
		// The Fluentd plugin never applies such a quota, so in one of its files it must not start to limit everyone.
		if q := &list.Quotas[i]; q.At.Has("match_by") && len(q.MatchBy) == 0 {
			q.dormant = true
			q.At.Key("match_by").Warnf("is empty, so in a quota file the quota never applies; leave match_by out to match every record")
		}
	}
	return list
}

// refresh puts changed content in force, unless something is wrong with it.
func (f *quotaFile) refresh() {
	text, err := config.ReadText(f.path)
	if err != nil {
		f.fail(err)
		return
	}
	if !bytes.Equal(text, f.text) {
		time.Sleep(settleTime)
		if again, err := config.ReadText(f.path); err != nil || !bytes.Equal(again, text) {
			return
		}
		f.text = text
		f.failureLog = nil // so that this edit's fault is logged at once
		f.fault = f.apply()
	}
	if f.fault != nil {
		f.fail(f.fault)
		return
	}
	f.ok.Set(1)
	if f.failureLog != nil {
		f.failureLog.Recover("the quota file can be read again")
	}
}

func (f *quotaFile) apply() error {
	t := f.throttle
	var report config.Report
	set := newQuotaSet(f.decode(&report))
	if err := report.Err(); err != nil {
		return err
	}
	t.enforce(set)
	text := f.text
	f.inForce.Store(&text)
	t.scope.Log.Info("reloaded the quota file", "path", f.path, "quotas", len(set.all))
	for _, finding := range report.Findings() {
		t.scope.Log.Warn("check the quota file", "finding", finding.String())
	}
	return nil
}

func (f *quotaFile) fail(err error) {
	if f.failureLog == nil {
		f.failureLog = f.throttle.scope.ErrorLog("cannot load the quota file; the previous quotas stay in force")
	}
	f.ok.Set(0)
	f.failureLog.Fail(err, "path", f.path)
}
