package record_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
	"sluice/internal/testenv"
)

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.NewReplacer("-", "", " ", "").Replace(text))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestPublicMsgpackSuite(t *testing.T) {
	text, err := os.ReadFile(testenv.Data(t, "msgpack", "msgpack-test-suite.json"))
	if err != nil {
		t.Fatal(err)
	}
	var suite map[string][]map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&suite); err != nil {
		t.Fatal(err)
	}
	encodings := 0
	for _, cases := range suite {
		for _, c := range cases {
			for _, encoded := range c["msgpack"].([]any) {
				encodings++
				data := unhex(t, encoded.(string))
				body := append([]byte("\x81\xa1v"), data...)
				r := recordtest.Read(record.AppendEntry(nil, recordtest.Time, body))[0]
				value := r.Get(record.KeyPath("v"))
				if !bytes.Equal(value, data) || !suiteValueMatches(t, c, value) {
					t.Errorf("%s read as %s, want %v", encoded, value.AppendJSON(nil), c)
				}
				for end := range data {
					if cut, _ := record.Cut(data[:end]); cut != nil {
						t.Errorf("%s cut after %d bytes was accepted", encoded, end)
					}
				}
			}
		}
	}
	if encodings != 233 {
		t.Errorf("checked %d encodings, want 233", encodings)
	}
}

func suiteValueMatches(t *testing.T, c map[string]any, value record.Value) bool {
	for _, kind := range []string{"bignum", "number", "binary", "timestamp", "ext", "nil", "bool", "string", "array", "map"} {
		want, ok := c[kind]
		if !ok {
			continue
		}
		switch kind {
		case "bignum", "number":
			number, _ := new(big.Rat).SetString(fmt.Sprint(want))
			got, _ := new(big.Rat).SetString(fmt.Sprint(value.Any()))
			if f, isFloat := value.Float(); isFloat {
				got.SetFloat64(f)
			}
			return number.Cmp(got) == 0
		case "binary":
			return value.Kind() == record.Binary && bytes.Equal(value.AsText(), unhex(t, want.(string)))
		case "timestamp":
			seconds, _ := want.([]any)[0].(json.Number).Int64()
			nanos, _ := want.([]any)[1].(json.Number).Int64()
			date, ok := value.Date()
			return ok && date.Equal(time.Unix(seconds, nanos))
		case "ext":
			code, data, _ := value.Extension()
			return fmt.Sprint(code) == fmt.Sprint(want.([]any)[0]) && bytes.Equal(data, unhex(t, want.([]any)[1].(string)))
		default:
			wantJSON, _ := json.Marshal(want)
			return bytes.Equal(value.AppendJSON(nil), wantJSON)
		}
	}
	return false
}
