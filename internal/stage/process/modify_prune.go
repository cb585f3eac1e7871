package process

import (
	"bytes"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

// pruner removes the fields of a set, or all others, at any depth. It reuses its memory.
type pruner struct {
	walker  setWalker
	keeps   bool // the set is what stays
	encoded []byte
}

func (p *pruner) keepOnly(batch *record.Batch, in *record.Object, set fieldSet) {
	p.keeps = true
	p.prune(batch, in, set)
}

func (p *pruner) remove(batch *record.Batch, in *record.Object, set fieldSet) {
	p.keeps = false
	p.prune(batch, in, set)
}

// prune edits the map in. It leaves a broken record's bytes, since they are all that such a record has.
func (p *pruner) prune(batch *record.Batch, in *record.Object, set fieldSet) {
	for key, value := range in.All() {
		if isBrokenData(key, value) {
			continue
		}
		p.walker.release(0)
		inSet, inside := p.walker.enter(set, key)
		if inSet || len(inside) == 0 {
			if inSet != p.keeps {
				in.Delete(key)
			}
			continue
		}
		p.encoded = p.appendPruned(p.encoded[:0], value, inside)
		if len(p.encoded) == 0 {
			in.Delete(key)
		} else if !bytes.Equal(p.encoded, value) {
			in.Set(key, batch.Keep(p.encoded))
		}
	}
}

// appendPruned appends what is left of a value to whose inside the set applies, which may be nothing.
func (p *pruner) appendPruned(dst []byte, value record.Value, set fieldSet) []byte {
	kind := value.Kind()
	if len(set) == 0 || kind != record.Map && kind != record.Array {
		if p.keeps {
			return dst
		}
		return append(dst, value...)
	}
	start, mark := len(dst), p.walker.mark()
	var count uint32
	for key, inner := range value.Pairs() {
		before := len(dst)
		dst = p.appendPair(dst, key, inner, set)
		p.walker.release(mark)
		if len(dst) > before {
			count++
		}
	}
	inItems := p.walker.enterItem(set)
	for item := range value.Items() {
		before := len(dst)
		dst = p.appendPruned(dst, item, inItems)
		if len(dst) > before {
			count++
		}
	}
	p.walker.release(mark)
	if count == 0 && p.keeps {
		return dst
	}
	var header [msgp.MapHeaderSize]byte
	if kind == record.Map {
		return slices.Insert(dst, start, msgp.AppendMapHeader(header[:0], count)...)
	}
	return slices.Insert(dst, start, msgp.AppendArrayHeader(header[:0], count)...)
}

// appendPair appends a key with what is left of its value, or nothing.
func (p *pruner) appendPair(dst, key []byte, value record.Value, set fieldSet) []byte {
	inSet, inside := p.walker.enter(set, key)
	if inSet && !p.keeps || !inSet && p.keeps && len(inside) == 0 {
		return dst
	}
	withKey := msgp.AppendStringFromBytes(dst, key)
	if inSet {
		return append(withKey, value...)
	}
	withValue := p.appendPruned(withKey, value, inside)
	if len(withValue) == len(withKey) {
		return dst
	}
	return withValue
}
