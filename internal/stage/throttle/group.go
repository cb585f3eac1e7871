package throttle

import (
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"github.com/zeebo/xxh3"

	"sluice/internal/record"
)

// groupKey is a hash of a quota and a group's values, so a group costs the same however long they
// are. It has 128 bits, so that no two groups share a key, and a random seed that senders do not know.
type groupKey [2]uint64

// with returns the key of the sequence that k stands for, followed by one more item.
func (k groupKey) with(a, b uint64) groupKey {
	const odd = 0x9e3779b97f4a7c15
	a, b = (k[0]^a)*odd, (k[1]^b)*odd
	return groupKey{a ^ a>>32, b ^ b>>32}
}

// groupFinder finds the groups of one batch's records.
type groupFinder struct {
	text textBuffer
	// latest has the value last seen at each place in group_by. The records of a pod share theirs.
	latest [4]struct {
		address *byte
		hash    xxh3.Uint128
	}
}

// find returns the key of r's group. Keys are saved with the counts, so a change to how they are
// made is a change of the file's format.
func (f *groupFinder) find(r *record.Record, q *quota, seed uint64) groupKey {
	key := q.identity
	for i := range q.GroupBy {
		value, latest := r.Get(q.GroupBy[i]), &f.latest[i%len(f.latest)]
		if address := unsafe.SliceData(value); address != latest.address {
			latest.address, latest.hash = address, xxh3.Uint128{}
			if text, present := f.text.of(value); present {
				latest.hash = xxh3.Hash128Seed(text, seed)
			}
		}
		key = key.with(latest.hash.Lo, latest.hash.Hi)
	}
	return key
}

// textBuffer gives values as text without allocating for those that are not text already.
type textBuffer []byte

// of returns text that is valid until the next call. A nil value counts as missing.
func (b *textBuffer) of(value record.Value) (text []byte, present bool) {
	if text, ok := value.Text(); ok {
		return text, true
	}
	if value.Kind() <= record.Nil {
		return nil, false
	}
	*b = value.AppendText((*b)[:0])
	return *b, true
}

// Mask returns the text to show for a value of the field at path.
type Mask = func(path record.Path, value string) string

// MaskWith keeps secrets out of the names of groups, in logs, metrics and lists. Groups stay apart
// even where their names become the same. Call it before t's first use.
func (t *Throttle) MaskWith(mask Mask) { t.mask = mask }

// longestGroupName bounds a name, in bytes, before the hash that ends one that was cut.
const longestGroupName = 160

// groupName names r's group in logs and metrics: its values with commas between them, in quotes
// where they could be misread. It is valid UTF-8.
func groupName(r *record.Record, q *quota, mask Mask) string {
	if len(q.GroupBy) == 0 {
		return "(all)"
	}
	var (
		text  textBuffer
		names []string
		whole groupKey // unseeded, so that a name is the same on every agent
	)
	for _, path := range q.GroupBy {
		value, present := text.of(r.Get(path))
		if !present {
			names = append(names, "(missing)")
			whole = whole.with(1, 0)
			continue
		}
		if mask != nil {
			value = []byte(mask(path, string(value)))
		}
		whole = whole.with(xxh3.Hash(value), 0)
		name := string(value[:min(len(value), longestGroupName+1)])
		if quoted := strconv.Quote(name); name == "" || len(quoted) != len(name)+2 || strings.ContainsAny(name, ",(") {
			name = quoted
		}
		names = append(names, name)
	}
	name := strings.Join(names, ",")
	if len(name) > longestGroupName {
		return fmt.Sprintf("%s...%016x", strings.ToValidUTF8(name[:longestGroupName], ""), whole[0])
	}
	return name
}
