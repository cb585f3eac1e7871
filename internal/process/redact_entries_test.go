package process

import (
	"strings"
	"testing"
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
