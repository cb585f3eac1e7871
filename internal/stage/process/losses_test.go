package process

import (
	"testing"

	"sluice/internal/record"
)

func TestLoses(t *testing.T) {
	const namespace, label = "$kubernetes['namespace_name']", "kubernetes.labels.app.kubernetes.io/name"
	for _, c := range []struct{ steps, path, cause string }{
		{`{type: modify, keep: [log]}`, namespace, "keep"},
		{`{type: modify, keep: [kubernetes.pod_name]}`, namespace, "keep"},
		{`{type: modify, keep: [kubernetes]}`, namespace, ""},
		{`{type: modify, keep: ["kubernetes.*_name"]}`, namespace, ""},
		{`{type: modify, keep: ["$kubernetes['labels']['app.kubernetes.io/name']"]}`, label, ""},
		{`{type: modify, keep: [user.id]}`, "user", ""},
		{`{type: modify, keep: [log]}`, "$TAG", ""},
		{`{type: modify, path: app, keep: [log]}`, namespace, ""},
		{`{type: modify, set: {app: x}, keep: [log]}`, "app", "keep"},
		{`[{type: modify, keep: [log]}, {type: modify, set: {app: x}}]`, "app", ""},
		{`[{type: modify, keep: [log]}, {type: parse_json, field: log, merge: true}]`, "level", ""},
		{`[{type: modify, keep: [log]}, {type: parse_json, field: log}]`, "level", "keep"},
		{`[{type: modify, keep: [log]}, {type: parse_json, field: log, merge: true}]`, namespace, "keep"},
		{`{type: flatten}`, namespace, "flatten"},
		{`{type: flatten}`, "user.id", ""},
		{`{type: flatten, separator: _}`, "user.id", "flatten"},
		{`{type: flatten, separator: _}`, "user_id", ""},
		{`{type: flatten, field: http}`, namespace, ""},
		{`[{type: modify, keep: [user]}, {type: flatten, separator: _}]`, "user_id", ""},
	} {
		path, err := record.ParsePath(c.path)
		if err != nil {
			t.Fatal(err)
		}
		if loss, _ := newRig(t, c.steps).chain.Loses(path); loss.Cause != c.cause {
			t.Errorf("%s, reading %s: got %q, want %q", c.steps, c.path, loss.Cause, c.cause)
		}
	}
}
