package process

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv/property"
)

func TestMergeCannotForgeMetadata(t *testing.T) {
	const forged = `"log":"{\"kubernetes\":{\"namespace_name\":\"other\"},\"kubernetes.host\":1,\"kubernetes_namespace\":{},\"kubernetes_namespace.labels\":{},\"\\u006bubernetes\":1,\"kubernetes_version\":1}"`
	for _, overwrite := range []string{"true", "false"} {
		g := newRig(t, `{type: parse_json, field: log, merge: true, overwrite: `+overwrite+`}`)
		g.check(`{`+forged+`}`, `{`+forged+`,"kubernetes_version":1}`)
		g.check(`{`+forged+`,"kubernetes":{"namespace_name":"own"}}`, `{`+forged+`,"kubernetes":{"namespace_name":"own"},"kubernetes_version":1}`)
	}
	const annotated = `"kubernetes":{"note":"{\"host\":\"other\"}"}`
	newRig(t, `{type: parse_json, field: kubernetes.note, merge: true}`).checkFails(`{` + annotated + `}`)
	newRig(t, `{type: parse_json, field: kubernetes.note, merge: true, destination: note}`).check(`{`+annotated+`}`, `{`+annotated+`,"note":{"host":"other"}}`)
}

func TestGlobsCannotForgeMetadata(t *testing.T) {
	newRig(t, `{type: parse_json, fields: "*"}`).check(`{"kubernetes":"{}","a":"{}"}`, `{"kubernetes":"{}","a":{}}`)
	newRig(t, `{type: parse_json, path: app, fields: "*", destination: ".${field}"}`).checkFails(`{"app":{"kubernetes":"{}"}}`)
	newRig(t, `{type: parse_json, fields: "*", destination: "${field}_namespace"}`).check(`{"kubernetes":"{}"}`, `{"kubernetes":"{}"}`)
	newRig(t, `{type: parse_json, fields: "*", destination: "${field}s"}`).checkFails(`{"kubernete":"{}"}`)
	newRig(t, `{type: decode_url, path: kubernetes.labels, fields: "*", destination: ".${field}"}`).checkFails(`{"kubernetes":{"labels":{"kubernetes":"x"}}}`)
	// What the configuration itself names is not forgery.
	newRig(t, `{type: decode_url, fields: "kubernetes.labels.*", destination: "${field}_d"}`).
		check(`{"kubernetes":{"labels":{"a":"+"}}}`, `{"kubernetes":{"labels":{"a":"+","a_d":" "}}}`)
	newRig(t, `{type: decode_url, field: node, destination: kubernetes.host}`).check(`{"node":"n"}`, `{"node":"n","kubernetes":{"host":"n"}}`)
}

func metadataOf(r *record.Record) map[string]any {
	metadata := map[string]any{}
	for _, f := range r.View().Fields() {
		if first, _, _ := strings.Cut(string(f.Key), "."); first == "kubernetes" || first == "kubernetes_namespace" {
			metadata[string(f.Key)] = f.Value.Any()
		}
	}
	return metadata
}

// hostileJSON nests objects, and objects as text, under names that look like metadata.
func hostileJSON(t *rapid.T, depth int) string {
	if depth == 0 {
		return `"other"`
	}
	var pairs []string
	names := []string{"kubernetes", "kubernete", "kubernetes.labels", "kubernetes_namespace", "labels", "namespace_name", "log", "app", ""}
	for _, key := range rapid.SliceOfN(rapid.SampledFrom(names), 1, 3).Draw(t, "keys") {
		value := []byte(hostileJSON(t, depth-1))
		if rapid.Bool().Draw(t, "as text") {
			value, _ = json.Marshal(string(value))
		}
		pairs = append(pairs, `"`+key+`":`+string(value))
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

func TestHeavyNoChainLetsLogTextChangeMetadata(t *testing.T) {
	var steps []*Chain
	for _, kind := range []string{"type: parse_json", "type: parse_json, merge: true, overwrite: true", "type: convert, to: string"} {
		for _, source := range []string{`field: log`, `field: log.app`, `fields: "*"`, `fields: "log.*"`, `path: log, fields: "*"`, `path: app, fields: ".k*"`} {
			for _, destination := range []string{"", "app", ".${field}", ".${field}s", ".${field}_namespace", ".${field}.labels"} {
				steps = append(steps, newRig(t, `{`+kind+`, `+source+`, destination: "`+destination+`"}`).chain)
			}
		}
	}
	steps = append(steps, newRig(t, `{type: parse_json, merge: true, overwrite: true, path: log, fields: "*", destination: .}`).chain)
	property.Check(t, func(rt *rapid.T) {
		own := rapid.SampledFrom([]string{``, `"kubernetes":{"namespace_name":"own"},`, `"kubernetes.namespace_name":"own",`}).Draw(rt, "metadata")
		body := "{" + own + logLine(hostileJSON(rt, 3))[1:]
		for _, first := range steps[:40] {
			records := recordtest.Records(t, body)
			want := metadataOf(records[0])
			first.Run(Call{}, records)
			for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(steps)-1), 3, 3).Draw(rt, "steps") {
				steps[i].Run(Call{}, records)
			}
			if got := metadataOf(records[0]); !reflect.DeepEqual(got, want) {
				rt.Fatalf("the metadata became %v", got)
			}
		}
	})
}
