package mongotail

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

func FuzzLineAgreesWithTheDriver(f *testing.F) {
	f.Add([]byte(parse(f, `{"_id":{"$oid":"507f1f77bcf86cd799439011"},"a\"b":"\u001b[2J\u009b<é>\n","n":[1,{"$numberLong":"9007199254740993"},1.0,-0.0,0.125,1e21,2.5e-7,{"$numberDouble":"NaN"},{"$numberDouble":"-Infinity"},true,null,[],{}],
		"dates":[{"$date":"2024-02-29T12:00:00.5Z"},{"$date":"1970-01-01T00:00:00Z"},{"$date":{"$numberLong":"-1"}},{"$date":{"$numberLong":"253402300800000"}}],
		"":{"$numberDecimal":"1.10"},"b":{"$binary":{"base64":"AP8=","subType":"00"}}}`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var decoded bson.D // decoding and encoding leaves what a server would store
		if bson.Raw(data).Validate() != nil || bson.Unmarshal(data, &decoded) != nil {
			return
		}
		document, err := bson.Marshal(decoded)
		if err != nil {
			return
		}
		want, err := bson.MarshalExtJSON(bson.Raw(document), false, false)
		if err != nil || !json.Valid(want) || bytes.Contains(want, []byte(`\ufffd`)) {
			return // the two replace invalid UTF-8 by different numbers of characters
		}
		var out bytes.Buffer
		w := lineWriter{out: bufio.NewWriter(&out)}
		must(t, w.write(document))
		must(t, w.flush())

		line := strings.TrimSuffix(out.String(), "\n")
		isControl := func(c rune) bool { return c < ' ' || c >= 0x80 && c <= 0x9f }
		if !reflect.DeepEqual(tokensOf(t, line), tokensOf(t, string(want))) || strings.ContainsFunc(line, isControl) {
			t.Errorf("\n got %s\nwant %s", line, want)
		}
	})
}

func tokensOf(t *testing.T, text string) (tokens []json.Token) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err == io.EOF {
			return tokens
		}
		must(t, err)
		tokens = append(tokens, token)
	}
}
