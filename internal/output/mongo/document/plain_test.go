package document

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"
	"go.mongodb.org/mongo-driver/v2/bson"
	"pgregory.net/rapid"

	"sluice/internal/record"
	"sluice/internal/testenv/property"
)

// plainValue is the encoder said plainly: Go values, for the driver to marshal.
func plainValue(value record.Value, reserved ...string) any {
	switch decoded := value.Any().(type) {
	case int64:
		if int64(int32(decoded)) == decoded {
			return int32(decoded)
		}
	case uint64:
		decimal, _ := bson.ParseDecimal128(strconv.FormatUint(decoded, 10))
		return decimal
	case string:
		if value.Kind() == record.Binary && !utf8.ValidString(decoded) {
			return []byte(decoded)
		}
		return strings.ToValidUTF8(decoded, "\uFFFD")
	case []any:
		items := bson.A{}
		for item := range value.Items() {
			items = append(items, plainValue(item))
		}
		return items
	case map[string]any:
		return plainMap(value.AppendFields(nil), reserved)
	}
	return value.Any()
}

func plainMap(fields []record.Field, reserved []string) bson.D {
	doc, taken := bson.D{}, slices.Clone(reserved)
	for _, field := range fields {
		taken = append(taken, string(field.Key))
	}
	for _, field := range fields {
		key := string(field.Key)
		wanted := strings.ReplaceAll(strings.ToValidUTF8(key, "\uFFFD"), ".", "_")
		if slices.Contains(reserved, key) {
			wanted = "original_" + strings.TrimPrefix(key, "_")
		} else if rest, found := strings.CutPrefix(wanted, "$"); found {
			wanted = "_" + rest
		}
		name := wanted
		for n := 2; wanted != key && slices.Contains(taken, name); n++ {
			name = fmt.Sprintf("%s_%d", wanted, n)
		}
		doc, taken = append(doc, bson.E{Key: name, Value: plainValue(field.Value)}), append(taken, name)
	}
	return doc
}

func drawMap(t *rapid.T, dst []byte, depth int) []byte {
	count := rapid.SampledFrom([]int{0, 1, 3, 8, 2 * wide}).Draw(t, "keys") >> depth
	dst = msgp.AppendMapHeader(dst, uint32(count))
	pieces := rapid.SampledFrom([]string{"a", ".", "_", "$", "_2", "id", "time", "original_", "\xff", "\xfe", "\uFFFD"})
	for range count {
		dst = drawValue(t, msgp.AppendString(dst, strings.Join(rapid.SliceOfN(pieces, 0, 4).Draw(t, "key"), "")), depth+1)
	}
	return dst
}

func drawValue(t *rapid.T, dst []byte, depth int) []byte {
	switch rapid.IntRange(0, 8-min(depth/2, 1)*2).Draw(t, "kind") {
	case 0:
		return msgp.AppendNil(dst)
	case 1:
		return msgp.AppendBool(dst, rapid.Bool().Draw(t, "bool"))
	case 2:
		return msgp.AppendInt64(dst, rapid.Int64().Draw(t, "int"))
	case 3:
		return msgp.AppendUint64(dst, rapid.Uint64().Draw(t, "uint"))
	case 4:
		return msgp.AppendFloat64(dst, rapid.Float64().Draw(t, "float"))
	case 5:
		return msgp.AppendStringFromBytes(dst, rapid.SliceOf(rapid.Byte()).Draw(t, "text"))
	case 6:
		return msgp.AppendBytes(dst, rapid.SliceOf(rapid.Byte()).Draw(t, "binary"))
	case 7:
		return drawMap(t, dst, depth)
	}
	count := rapid.IntRange(0, 12).Draw(t, "items")
	dst = msgp.AppendArrayHeader(dst, uint32(count))
	for range count {
		dst = drawValue(t, dst, depth)
		depth = 2
	}
	return dst
}

func TestEqualsPlainEncoding(t *testing.T) {
	encoder := NewEncoder(&Format{TimeKey: "time", IncludeTime: true, Dot: new("_"), Dollar: new("_")})
	property.Check(t, func(t *rapid.T) {
		body := drawMap(t, nil, 0)
		event := eventOf(body)
		want, err := bson.Marshal(slices.Concat(bson.D{{Key: "_id", Value: bson.ObjectID(testID)}},
			plainValue(body, "_id", "time").(bson.D), bson.D{{Key: "time", Value: event.Record.Time}}))
		if got, _ := encoder.Append(nil, event); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%v\n got %s\nwant %s", err, bson.Raw(got), bson.Raw(want))
		}
	})
}

func checkStorable(t *testing.T, doc bson.Raw) {
	elements, err := doc.Elements()
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, element := range elements {
		text, _ := element.Value().StringValueOK()
		if seen[element.Key()] || !utf8.ValidString(element.Key()) || !utf8.ValidString(text) {
			t.Fatalf("key %q in %s", element.Key(), doc)
		}
		seen[element.Key()] = true
		if kind := element.Value().Type; kind == bson.TypeEmbeddedDocument || kind == bson.TypeArray {
			checkStorable(t, element.Value().Value)
		}
	}
}

// FuzzEncoder holds that any bytes give well-formed BSON, or else can be set aside without loss.
func FuzzEncoder(f *testing.F) {
	f.Add(fromJSON(f, `{"_id":{"a":[1]},"time":"2026-01-01","a":{"b":1.5,"$c.~":null},"a.b":"\u0000"}`).Record.AppendBody(nil))
	f.Add([]byte("\x82\xa1\x00\xd7\x00\x00\x00\x00\x01\x00\x00\x00\x02\xa1a\x81\x01\xc4\x01\xff"))
	conversions, _ := ToDates(paths("time", "a.b"), eventOf(nil).Record.Time.UTC)
	f.Fuzz(func(t *testing.T, body []byte) {
		if value, rest := record.Cut(body); value == nil || len(rest) > 0 {
			return
		}
		for _, idKey := range [][]record.Path{paths("_id"), paths("a", "time")} {
			event, encoder := eventOf(body), NewEncoder(&Format{
				TimeKey: "time", IncludeTime: true, TagKey: "tag", Dot: new("_"), Dollar: new(""), IDKey: idKey,
				Conversions: append(ToObjectIDs(paths("_id")), conversions...), BesideBroken: paths("a.b", "a", "time", record.BrokenKey),
			})
			if doc, err := encoder.Append(nil, event); err == nil {
				checkStorable(t, doc)
			}
			broken := bson.Raw(encoder.AppendBroken(nil, event, "c"))
			checkStorable(t, broken)
			if _, data := broken.Lookup(record.BrokenKey).Binary(); !bytes.Equal(data, event.Record.AppendBody(nil)) {
				t.Fatalf("%x came back as %x", body, data)
			}
		}
	})
}
