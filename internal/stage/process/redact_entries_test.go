package process

import (
	"strings"
	"testing"

	"sluice/internal/telemetry"
)

func TestRedactFindsKeysThatAreValues(t *testing.T) {
	g := newRig(t, `{type: redact, with: X}`)
	for _, body := range []string{
		`{"env":[{"name":"HOST","value":"db"},{"name":"DB_PASSWORD","value":"SECRET"},{"Value":"SECRET","Key":"Authorization"}]}`,
		`{"args":["psql","--password","SECRET","--token","--debug","shop"]}`,
		`{"binds":[["password","SECRET"],["id",1]],"rawHeaders":["Vary","Cookie","Host","a","X-Api-Key","SECRET"]}`,
		`{"required":["password","email"],"metric":{"name":"max_tokens","value":5},"error":{"name":"bad token","value":"a"}}`,
	} {
		g.check(strings.ReplaceAll(body, "SECRET", "hunter2"), strings.ReplaceAll(body, "SECRET", "X"))
	}
}

func TestRedactAfterFlatten(t *testing.T) {
	newRig(t, `{type: redact, with: X}`).check(
		`{"db.credentials.user":"a","cookies.sid":"b","secret.name":"c","external-secrets.io/owner":"d"}`,
		`{"db.credentials.user":"X","cookies.sid":"X","secret.name":"c","external-secrets.io/owner":"d"}`)
	for steps, want := range map[string]int{`[{type: flatten}, {type: redact}]`: 1, `[{type: redact}, {type: flatten}, {type: redact}]`: 0, `[{type: flatten}]`: 0} {
		_, report := load(NewShared(telemetry.Discard(), ""), steps)
		if got := report.Findings(); len(got) != want {
			t.Errorf("%s: got %v, want %d warnings", steps, got, want)
		}
	}
}

func TestRedactFindsACardHeldAsAFloat(t *testing.T) {
	newRig(t, `{type: redact, with: X}`).check(`{"card":4111111111111111.0,"took":1.5}`, `{"card":"X","took":1.5}`)
}
