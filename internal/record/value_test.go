package record_test

import (
	"bytes"
	"strings"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

func TestEveryMsgpackForm(t *testing.T) {
	for want, encodings := range map[string][]string{
		`null`: {"c0"}, `false`: {"c2"}, `true`: {"c3"},
		`9`:                      {"09", "cc09", "cd0009", "ce00000009", "cf0000000000000009", "d009"},
		`-9`:                     {"f7", "d0f7", "d1fff7", "d2fffffff7", "d3fffffffffffffff7"},
		`2.5`:                    {"ca40200000", "cb4004000000000000"},
		`"k"`:                    {"a16b", "d9016b", "da00016b", "db000000016b", "c4016b", "c500016b", "c6000000016b"},
		`[9]`:                    {"9109", "dc000109", "dd0000000109"},
		`{"k":9}`:                {"81a16b09", "de0001a16b09", "df00000001a16b09"},
		`"aw=="`:                 {"d4076b", "c701076b", "c80001076b", "c900000001076b"},
		`"1970-01-01T00:00:09Z"`: {"d6ff00000009", "d7ff0000000000000009", "c70cff000000000000000000000009", "d7000000000900000000"},
	} {
		for _, encoding := range encodings {
			data := unhex(t, encoding)
			value, _ := record.Cut(data)
			if got := value.AppendJSON(nil); string(got) != want || len(value) != len(data) {
				t.Errorf("%s gives %s, want %s", encoding, got, want)
			}
			if short, _ := record.Cut(data[:len(data)-1]); short != nil {
				t.Errorf("%s was accepted without its last byte", encoding)
			}
		}
	}
}

func TestOnlyTheLastOfARepeatedKeyCounts(t *testing.T) {
	for _, keys := range []int{2, 100} {
		r := recordtest.Records(t, `{"twice":"shadowed",`+strings.TrimSuffix(wideBody(0, keys)[1:], "}")+`,"twice":"last"}`)[0]
		if got := r.Get(record.KeyPath("twice")).AsText(); string(got) != "last" || len(r.View().Fields()) != keys+1 {
			t.Errorf("among %d keys: got %q and %d fields", keys, got, len(r.View().Fields()))
		}
		r.DropRepeats()
		if body := r.View().AppendBody(nil); bytes.Contains(body, []byte("shadowed")) {
			t.Errorf("among %d keys, the first value still leaves", keys)
		}
	}
}

func TestAddAfterDelete(t *testing.T) {
	for _, keys := range []int{1, 100} {
		r := recordtest.Records(t, wideBody(0, keys))[0]
		key := []byte("key_0")
		r.Root().Delete(key)
		r.Root().AddAll([]record.Field{{Key: key, Value: r.Batch().NewInt(7)}})
		if got := r.Root().Get(key).AsText(); string(got) != "7" || len(r.View().Fields()) != keys {
			t.Errorf("among %d keys: got %q in %s", keys, got, recordtest.JSON(r))
		}
	}
}
