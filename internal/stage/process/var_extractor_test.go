package process

import (
	"fmt"
	"strings"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

func TestVarExtractor(t *testing.T) {
	g := newRig(t, `{type: var_extractor, field: log}`)
	g.check(logLine("begin size=12;tail"), `{"log":"begin tail","size":"12"}`)
	g.check(logLine("a=1,b : é;c=3"), `{"a":"1","b":"é","c":"3"}`)
	g.check(logLine("« a=1; b=2; »"), `{"log":"«   »","a":"1","b":"2"}`)
	g.checkFails(logLine("nothing here"))
	g.checkFails(logLine(""))
	g.checkFails(`{"log":{}}`)
	g.check(logLine("ts=2024-03-01T10:00:00Z level=warn\n"), `{"ts":"2024-03-01T10:00:00Z","level":"warn"}`)
	g.check(logLine("foo= bar=baz"), `{"foo":"","bar":"baz"}`)
	newRig(t, `{type: var_extractor, field: in.log}`).check(`{"in":{"log":"a=1"}}`, `{"in":{"a":"1"}}`)
	newRig(t, `{type: var_extractor, field: log, destination: vars}`).check(logLine("log=1;x"), `{"log":"x","vars":{"log":"1"}}`)
}

func TestVarExtractorLeavesRefusedPairsInTheField(t *testing.T) {
	const in = `{"log":"a=1;old=2;a=3;log=4;kubernetes=5;b=6","old":0}`
	newRig(t, `{type: var_extractor, field: log}`).
		check(in, `{"log":"old=2;a=3;log=4;kubernetes=5;","old":0,"a":"1","b":"6"}`)
	newRig(t, `{type: var_extractor, field: log, overwrite: true}`).
		check(in, `{"log":"log=4;kubernetes=5;","old":"2","a":"3","b":"6"}`)
	newRig(t, `{type: var_extractor, field: log}`).check(logLine("log=1"), logLine("log=1"))
	newRig(t, `{type: var_extractor, field: log, overwrite: true, parser: '(?<name>\S+)=(?<value>\S+)'}`).
		check(logLine("kubernetes.namespace_name=other a.b=1"), `{"log":"kubernetes.namespace_name=other ","a.b":"1"}`)
}

func TestVarExtractorParser(t *testing.T) {
	newRig(t, `{type: var_extractor, field: log, parser: '(?<name>\w*)=(?:"(?<value>[^"]*)"|(?<value>\S+))\s*'}`).
		check(logLine(`msg="a b" =x none="" n=1`), `{"log":"=x ","msg":"a b","none":"","n":"1"}`)
	checkLoadError(t, `{type: var_extractor, field: log, parser: '(?<name>\w+)=(\w+)'}`, "needs the groups")
	checkLoadError(t, `{type: var_extractor, field: log, parser: '(?<name>\w)(?<name>\w)=(?<value>.)'}`, "twice")
	checkLoadError(t, `{type: var_extractor, field: log, parser: '(?<name>\w)=(?<value>.)(?<value>.)(?<unit>.)'}`, "the group unit")
	checkLoadError(t, `{type: var_extractor, field: log, parser: '/(?<name>\w+)=(?<value>\w+)/'}`, "without the slashes")
	checkLoadError(t, `{type: var_extractor, field: log, parser: '(?<name>'}`, "not a valid regular expression")
}

func TestVarExtractorRemovesItsSourceOnlyOnceEveryPairIsStored(t *testing.T) {
	g := newRig(t, `{type: var_extractor, field: log, remove_source: true}`)
	g.check(logLine("done n=1"), `{"n":"1"}`)
	g.check(`{"log":"done n=1 m=2","n":0}`, `{"log":"done n=1 ","n":0,"m":"2"}`)
	g.checkFails(logLine("done"))
}

func TestVarExtractorCollisions(t *testing.T) {
	const twoValues = `parser: '(?<name>\w+)=(?<value>\d),(?<value>\d)'`
	for collision, want := range map[string][2]string{
		"":                      {`{"log":"old=2;a=3;kubernetes=5","old":0,"a":"1","b":"4"}`, `{"a":["1","2"]}`},
		"collision: KEEP_FIRST": {`{"log":"kubernetes=5","old":0,"a":"1","b":"4"}`, `{"a":"1"}`},
		"collision: KEEP_LAST":  {`{"log":"kubernetes=5","old":"2","a":"3","b":"4"}`, `{"a":"2"}`},
		"collision: AS_LIST":    {`{"log":"kubernetes=5","old":[0,"2"],"a":["1","3"],"b":"4"}`, `{"a":["1","2"]}`},
	} {
		newRig(t, `{type: var_extractor, field: log, `+collision+`}`).check(`{"log":"a=1;old=2;a=3;b=4;kubernetes=5","old":0}`, want[0])
		newRig(t, `{type: var_extractor, field: log, `+twoValues+`, `+collision+`}`).check(logLine("a=1,2"), want[1])
	}
	checkLoadError(t, `{type: var_extractor, field: log, collision: as_list, overwrite: true}`, "either")
}

func TestVarExtractorOnALongLine(t *testing.T) {
	const pairs = 20_000
	line := strings.Repeat("x", 100_000) + " "
	var text strings.Builder
	for i := range pairs {
		fmt.Fprintf(&text, "k%d=v;", i)
	}
	r := newRig(t, `{type: var_extractor, field: log}`).run(logLine(line + text.String()))[0]
	if keys := len(r.View().Fields()); keys != pairs+1 || string(r.Get(record.KeyPath("log")).AsText()) != line {
		t.Errorf("got %d keys", keys)
	}
}

// FuzzVarExtractor checks that every byte of the text ends up in a name, a value or the field.
func FuzzVarExtractor(f *testing.F) {
	f.Add("begin a=1;a=2;log=\xff;kubernetes=x;tail")
	g := newRig(f, `{type: var_extractor, field: log, parser: '(?<name>\w+)=(?<value>[^;]*);'}`)
	f.Fuzz(func(t *testing.T, text string) {
		r := recordtest.Records(t, `{}`)[0]
		r.Set(record.KeyPath("log"), r.Batch().NewText([]byte(text)))
		g.chain.Run(Call{}, []*record.Record{r})
		length := 0
		for _, field := range r.View().Fields() {
			length += len(field.Value.AsText())
			if string(field.Key) != "log" {
				length += len(field.Key) + len("=;")
			}
		}
		if length != len(text) {
			t.Errorf("%q became %s", text, recordtest.JSON(r))
		}
	})
}

func BenchmarkVarExtractor(b *testing.B) {
	benchmark(b, `{type: var_extractor, field: log}`, logLine("request served method=GET;path=/api/orders/1842;status=200;took=13 ms;user=ann"))
}
