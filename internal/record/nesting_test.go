package record

import "testing"

func TestNestsWithinCountsEmptyContainers(t *testing.T) {
	for text, depth := range map[string]int{`{}`: 1, `[[]]`: 2, `{"a":[1],"b":[{"c":1}],"d":{}}`: 3} {
		value, err := AppendFromJSON(nil, []byte(text))
		if err != nil || !Value(value).NestsWithin(depth) || Value(value).NestsWithin(depth-1) {
			t.Errorf("%s should nest exactly %d levels (%v)", text, depth, err)
		}
	}
}
