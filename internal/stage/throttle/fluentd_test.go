package throttle

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// These tests hold the throttle to what fluent-plugin-quota-throttle 0.0.4 does with a quota file.

func TestMatchByTakesEverySpellingOfABooleanOrNumber(t *testing.T) {
	for written, value := range map[string]string{
		"true": "true", "True": "true", "tRUE": "true", "yes": "true", "On": "true", "NO": "false", "off": "false",
		"0x1F": "31", "-0x1f": "-31", "017": "15", "0o17": "15", "0b101": "5", "1_000": "1000", "1,000": "1000", "+5": "5",
		"1.10": "1.1", "2.0": "2", "2": "2.0", "5.": "5", ".5": "0.5", "1.0e+3": "1000", "1e3": "1000", "1_0.5": "10.5",
		"1:30": "5400", "1:00:01.5": "3601.5", "18446744073709551615": "18446744073709551615",
	} {
		// The value decides once through the index, and once as a further pair.
		for _, pairs := range []string{"v: %s", "k: x\n    v: %s"} {
			const file = "quotas:\n- name: typed\n  bucket_size: -1\n  match_by:\n    %s\n"
			plain, _ := fileRig(t, fmt.Sprintf(file, fmt.Sprintf(pairs, written)))
			quoted, _ := fileRig(t, fmt.Sprintf(file, fmt.Sprintf(pairs, `"`+written+`"`)))
			quotaOf := func(r *rig, value string) string {
				return r.Explain(r.copies(1, `{"k":"x","v":`+value+`}`)[0]).Quota
			}
			same(t, written+" on "+value, quotaOf(plain, value), "typed")
			same(t, written+" on its text", quotaOf(plain, `"`+written+`"`), "typed")
			same(t, written+" on another number", quotaOf(plain, "77"), "")
			if written != value && written != "2" {
				same(t, written+" on the text of its value", quotaOf(plain, `"`+value+`"`), "")
				same(t, written+" in quotes", quotaOf(quoted, value), "")
			}
		}
	}
}

func TestWordsAreNoNumbers(t *testing.T) {
	for _, text := range []string{"", "y", "n", "nan", "inf", "infinity", "1.2.3", "0x", "_1", ".", "1:75", "v1"} {
		same(t, text, readTyped(text), "")
	}
}

func TestMostPairsWinAndAllMustHold(t *testing.T) {
	r, _ := fileRig(t, `
quotas:
  - {name: team, match_by: {app.team: red}, group_by: [app.team], bucket_size: 3, duration: 60s, action: drop}
  - {name: tier, match_by: {app.team: blue, app.tier: web}, group_by: [app.team, app.tier], bucket_size: 4, duration: 2m, action: reemit}
  - {name: flat, match_by: {zone: a, rack: b}, group_by: [zone], bucket_size: 1, duration: 5s, action: drop}
default: {group_by: [app.team], bucket_size: 2, duration: 180s, action: reemit}`)
	for _, body := range []string{
		`{"app":{"team":"red","tier":"db"}}`, `{"app":{"team":"blue","tier":"web"}}`, `{"app":{"team":"blue","tier":"db"}}`,
		`{"app":{"team":"green"}}`, `{"zone":"a","rack":"b"}`, `{"zone":"a","rack":"c"}`, `{"app":"no map"}`,
	} {
		r.send(7, body)
	}
	same(t, "records", r.metric("quota_records_total", "quota"), "map[default:28 flat:7 team:7 tier:7]")
	same(t, "results", r.metric("quota_records_total", "result"), "map[dropped:10 passed:14 reemitted:25]")

	r.advance(10 * time.Second)
	r.expect(7, `{"zone":"a","rack":"b"}`, 1)
	r.expect(7, `{"app":{"team":"red"}}`, 0)
}

func TestOptionsWithoutMeaningSayWhatToWrite(t *testing.T) {
	for option, want := range map[string]string{"enable_metrics: true": "metrics_listen", "labels: {a: b}": "group_by"} {
		err := loadRig(t, "{quotas: [], "+option+"}").report.Err()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", option, err)
		}
	}
}
