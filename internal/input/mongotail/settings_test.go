package mongotail

import (
	"strings"
	"testing"

	"sluice/internal/config"
)

func TestCheck(t *testing.T) {
	valid := keys{"url": "mongodb://127.0.0.1/logs", "collection": "web"}
	check := func(section keys, want string) Settings {
		t.Helper()
		var report config.Report
		settings := Check(FromKeys(&report, config.Origin{}, section.lookUp))
		if err := report.Err(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, want %q", section, err, want)
		}
		return settings
	}
	if s := check(valid.with("object_id_keys", `["a", "b"]`).with("waittime", "5"), ""); s.Name() != "logs.web" || len(s.ObjectIDKeys) != 2 || s.WaitTime.Seconds() != 5 {
		t.Errorf("read %+v", s)
	}
	check(keys{"nodes": "a:1, b", "database": "logs", "collection": "web"}, "")
	check(keys{"database": "logs", "collection": "web"}, "never reach a plugin")
	check(valid.with("url", "mongodb://127.0.0.1"), "database: is required")
	check(keys{"url": valid["url"]}, "collection: is required")
	check(valid.with("collection", "$TAG"), "takes no template")
	check(valid.with("database", "a.b"), "cannot name a database")
	check(valid.with("time_key", "$TAG"), "is the tag")
	check(valid.with("object_id_keys", "$TAG"), "is the tag")
	check(valid.with("batch_size", "0"), "batch_size")
	check(valid.with("tag_key", "tag"), "rewrite_tag")
	check(valid.with("time_format", "%s"), "time_key reads")
	check(valid.with("id_store_collection", "web"), "must not be the collection that is followed")
	check(valid.with("id_store_collection", "p").with("id_store_file", "p"), "kept in one place")
}
