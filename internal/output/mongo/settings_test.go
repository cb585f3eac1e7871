package mongo

import (
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

const anywhere = "nodes: 127.0.0.1, database: logs, "

func TestFindings(t *testing.T) {
	for settings, want := range map[string]string{
		anywhere: "",
		anywhere + "capped: true, capped_size: 1m, capped_max: 10":          "",
		anywhere + "capped: false, capped_size: 1m, expire_after: 7d":       "",
		anywhere + "timeseries: {meta_field: kubernetes}, expire_after: 1h": "",
		anywhere + `replace_dot_in_key_with: "", write_concern: Majority`:   "",
		"nodes: 127.0.0.1":          "error database: is required",
		anywhere + `collection: ""`: "error collection: is empty",
		anywhere + "capped: true, capped_size: 1m, expire_after: 1d":                 "error expire_after: cannot be given with capped",
		anywhere + "capped: true":                                                    "error capped_size: is required with capped",
		anywhere + "capped_size: 1m":                                                 "error capped_size: needs capped",
		anywhere + "capped: true, capped_size: 1m, timeseries: {}":                   "error timeseries: cannot be given with capped",
		anywhere + "timeseries: {meta_field: kubernetes.host}":                       "error timeseries.meta_field: \"kubernetes.host\" must name a top-level field",
		anywhere + "timeseries: {meta_field: time}":                                  "error timeseries.meta_field: is the same field",
		anywhere + "timeseries: {}, indexes: [{keys: a, unique: true}]":              "error indexes[0]: a time series cannot have a unique index",
		anywhere + "timeseries: {}, id_key: a":                                       "warning id_key: cannot prevent duplicates",
		anywhere + "expire_after: 100000w":                                           "error expire_after",
		anywhere + "expire_after: 1d, include_time_key: false":                       "warning include_time_key",
		anywhere + "expire_after: 1d, indexes: [time]":                               "error indexes[0]: index \"time_1\" is already made",
		anywhere + "indexes: [{unique: true}]":                                       "error indexes[0]: needs keys",
		anywhere + "indexes: [{keys: {a: 2}}]":                                       "error indexes[0]: field \"a\" must be 1, -1",
		anywhere + `indexes: ["$labels['a.b']"]`:                                     "error indexes[0]: MongoDB cannot index the key",
		anywhere + `indexes: ["$TAG"]`:                                               "error indexes[0]: $TAG is the tag",
		anywhere + `indexes: ["a..b"]`:                                               "error indexes[0]: \"a..b\" is not a stored field",
		anywhere + `indexes: ["$**", "a.$**", list.0]`:                               "",
		anywhere + "date_keys: $TAG":                                                 "error date_keys: $TAG is the tag",
		anywhere + "object_id_keys: [a, $TAG]":                                       "error object_id_keys[1]: $TAG is the tag",
		anywhere + "exclude_broken_fields: $TAG":                                     "error exclude_broken_fields: $TAG is the tag",
		anywhere + "time_key: meta.time":                                             "error time_key: \"meta.time\" must name a top-level field with no dot in it, such as meta_time",
		anywhere + "time_key: '[meta][time]'":                                        "error time_key",
		anywhere + "time_format: '%s'":                                               `error : unknown key "time_format"; remove it`,
		anywhere + "utc: true":                                                       `error : unknown key "utc"; remove it`,
		anywhere + "remove_tag_prefix: forward.*":                                    "error remove_tag_prefix: is plain text",
		anywhere + "num_retries: 30":                                                 "warning num_retries: has no effect",
		anywhere + "ssl_verify: false":                                               "error ssl_verify: needs ssl: true",
		anywhere + "capped: true, capped_size: 1m, capped_max: 10k":                  "",
		anywhere + "tag_mapped":                                                      "error tag_mapped: has no value; write tag_mapped: true",
		anywhere + "ordered: false":                                                  `error : unknown key "ordered"; remove it`,
		anywhere + "time_key: _id":                                                   "error time_key: \"_id\" is a field with another use",
		anywhere + "include_tag_key: true, tag_key: time":                            "error tag_key: is the same field as time_key",
		anywhere + `replace_dot_in_key_with: "\0"`:                                   "error replace_dot_in_key_with",
		anywhere + "write_concern: -1":                                               "error write_concern",
		anywhere + "write_concern: 0":                                                "warning write_concern: 0 is taken as 1",
		anywhere + "write_concern: majorty":                                          "warning write_concern: \"majorty\" is not majority",
		"url: 'mongodb://127.0.0.1/admin'":                                           "warning database: records cannot be stored in \"admin\", and go to \"_admin\"",
		"url: 'mongodb://127.0.0.1/admin', database: logs, collection: system.views": "warning collection",
	} {
		var got []string
		for _, f := range load(t, settings).report.Findings() {
			got = append(got, fmt.Sprintf("%s %s: %s", map[bool]string{true: "warning", false: "error"}[f.Warning], f.Setting, f.Message))
		}
		if len(got) != min(len(want), 1) || !strings.HasPrefix(strings.Join(got, ""), want) {
			t.Errorf("%s\n got %q\nwant %q", settings, got, want)
		}
	}
}

func relaxed(t testing.TB, doc any) string {
	text, err := bson.MarshalExtJSON(doc, false, false)
	check(t, err)
	return string(text)
}

func TestWriteConcern(t *testing.T) {
	for settings, want := range map[string]string{
		anywhere:                      `{"w":"majority"}`,
		anywhere + "write_concern: 0": `{"w":1}`,
		anywhere + "write_concern: 2, journaled: true":                        `{"w":2,"j":true}`,
		"url: 'mongodb://h/d?w=1&journal=true'":                               `{"w":1,"j":true}`,
		"url: 'mongodb://h/d?w=0'":                                            `{"w":1}`,
		"url: 'mongodb://h/d?w=racks'":                                        `{"w":"racks"}`,
		"url: 'mongodb://h/d?w=1&journal=true', write_concern: MAJORITY":      `{"w":"majority","j":true}`,
		"url: 'mongodb+srv://a.b.invalid/d?w=2&journal=true', journaled: off": `{"w":2,"j":false}`,
	} {
		if got := relaxed(t, start(t, settings).concern.configured); got != want {
			t.Errorf("%s: %s, want %s", settings, got, want)
		}
	}
}

func TestIndexSpellings(t *testing.T) {
	const want = `{"key":{"k8s.pod":1,"time":-1},"name":"k8s.pod_1_time_-1"}`
	for _, indexes := range []string{
		"k8s.pod -time", "['k8s.pod, -time']", "[{keys: {k8s.pod: 1, time: -1}}]", "{keys: [k8s.pod, -time]}", "[{fields: 'k8s.pod:1,time:-1'}]",
		`["$k8s['pod'] -$time"]`, `[{keys: ["[k8s][pod]", "-[time]"]}]`, `"$.k8s.pod -.time"`,
		`"[k8s][pod] -[time]"`, `["[k8s][pod] -[time]"]`, `{keys: "[k8s][pod] -[time]"}`,
	} {
		if specs := start(t, anywhere+"indexes: "+indexes).preparer.wanted.indexes; len(specs) != 1 || relaxed(t, specs[0]) != want {
			t.Errorf("%s: %v", indexes, specs)
		}
	}
}

func TestStampsTakeAnySpelling(t *testing.T) {
	for settings, want := range map[string]string{
		"":                "time,",
		"tag_key: source": "time,source",
		"tag_key: source, include_tag_key: false":   "time,",
		"include_tag_key: true":                     "time,tag",
		"time_key: '@timestamp', tag_key: $.source": "@timestamp,source",
		`time_key: "[at]", tag_key: "$['a b']"`:     "at,a b",
	} {
		if format := start(t, anywhere+settings).format; format.TimeKey+","+format.TagKey != want {
			t.Errorf("%s: %q and %q, want %s", settings, format.TimeKey, format.TagKey, want)
		}
	}
}
