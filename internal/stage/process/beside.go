package process

import (
	"bytes"
	"slices"

	"sluice/internal/record"
)

// beside collects the keys that a step puts in one map: the field's own, or the destination.
type beside struct {
	found      bool
	home       *record.Object // nil if the map is yet to be created
	future     place          // where it then will be
	depth      int            // of the maps around its values
	inMetadata bool

	merged  []record.Field // keys that home lacks, which go in first and all at once
	edits   []edit
	clashes []edit              // scratch memory of merge
	offered map[string]struct{} // the keys of merged and edits, once there are too many to search
}

type edit struct {
	via   [][]byte
	key   []byte
	value record.Value
}

const editSearchLimit = 32

func (b *beside) reset() {
	b.found, b.merged, b.edits, b.offered = false, nil, b.edits[:0], nil
}

// setBeside writes to a name that the configuration gave, as keysOf returns it, replacing what is there.
func (f *field) setBeside(keys [][]byte, value record.Value) {
	b := f.findHome()
	if b.home != nil && len(keys) > 1 {
		_, reachable := placeOf(b.home, keys).kind()
		if !reachable {
			f.err = errBlocked
		}
	}
	b.add(keys[:len(keys)-1], keys[len(keys)-1], value)
}

// add fills in the edit where it lies. Building it first and copying it is measurably slower.
func (b *beside) add(via [][]byte, key []byte, value record.Value) {
	b.edits = append(b.edits, edit{})
	e := &b.edits[len(b.edits)-1]
	e.via, e.key, e.value = via, key, value
}

// offer writes to a key that came from log text, and reports whether it may. It may not if the key
// could pass for Kubernetes metadata, nor, without overwrite, if it is taken or was offered before.
func (f *field) offer(key []byte, value record.Value, overwrite bool) bool {
	b := f.findHome()
	switch {
	case b.inMetadata:
		f.err = errMetadata
	case !fitsBelow(b.depth, value):
		f.err = errTooDeep
	case isMetadataKey(key):
	case !overwrite && (b.has(key) || b.wasOffered(key)):
	default:
		b.add(nil, key, value)
		if b.offered != nil {
			b.offered[view(key)] = struct{}{}
		}
		return true
	}
	return false
}

// merge writes the pairs that were parsed from the field, whose keys are all different, and is the
// only edit that a worker asks for. The values hold no dates, and the slice is used until the commit.
// Keys that could pass for Kubernetes metadata are left out. Without overwrite, a value whose key is taken
// by another value gets the field's name in front of that key, as often as it takes to find a free one.
func (f *field) merge(pairs []record.Field, overwrite bool) {
	b := f.findHome()
	if b.inMetadata {
		f.err = errMetadata
		return
	}
	b.clashes = b.clashes[:0]
	taken, merged := b.home.KeyFilter(), 0
	for i := range pairs {
		key, value := pairs[i].Key, pairs[i].Value
		if !fitsBelow(b.depth, value) {
			f.err = errTooDeep
			return
		}
		isTaken := taken.MayHave(key) && b.has(key) && (overwrite || !f.frees(key))
		switch {
		case isMetadataKey(key):
		case isTaken && overwrite:
			b.add(nil, key, value)
		case isTaken:
			b.clashes = append(b.clashes, edit{key: key, value: value})
		default:
			if merged < i {
				pairs[merged] = pairs[i]
			}
			merged++
		}
	}
	b.merged = pairs[:merged]
	// Clashes come last, so that they take no name that the text itself uses.
	for _, clash := range b.clashes {
		f.offerRenamed(clash.key, clash.value)
	}
}

// frees reports whether key is that of the field itself, and remove_source is about to take it.
func (f *field) frees(key []byte) bool { return f.removesSource && f.isItself(key) }

// offerRenamed writes a value under the first free one of <field>_<key>, <field>_<field>_<key> and so
// on. It writes nothing if it finds the same value there already, as after Fluent Bit's Merge_Log.
func (f *field) offerRenamed(key []byte, value record.Value) {
	b, prefix := &f.beside, f.found.ownKey()
	f.scratch = append(f.scratch[:0], key...)
	for b.has(f.scratch) || b.wasOffered(f.scratch) {
		if bytes.Equal(b.home.Get(f.scratch), value) {
			return
		}
		f.scratch = slices.Insert(f.scratch, 0, '_')
		f.scratch = slices.Insert(f.scratch, 0, prefix...)
	}
	f.offer(f.batch.Keep(f.scratch), value, true)
}

func (b *beside) has(key []byte) bool { return b.home != nil && b.home.Kind(key) != record.Missing }

// isItself reports whether a key given to offer would land on the field itself.
func (f *field) isItself(key []byte) bool {
	// The field's own key is its name's last one, or ends in that if it holds dots.
	if !bytes.HasSuffix(key, f.found.ownKey()) || f.found.choice.name.path.IsTag() {
		return false
	}
	at := f.source()
	return string(at.key) == string(key) && at.in == f.findHome().home
}

func (b *beside) wasOffered(key []byte) bool {
	if len(b.merged)+len(b.edits) <= editSearchLimit {
		return slices.ContainsFunc(b.edits, func(e edit) bool { return string(e.key) == string(key) }) ||
			slices.ContainsFunc(b.merged, func(f record.Field) bool { return string(f.Key) == string(key) })
	}
	if b.offered == nil {
		b.offered = make(map[string]struct{}, len(b.merged)+2*len(b.edits))
		for _, f := range b.merged {
			b.offered[view(f.Key)] = struct{}{}
		}
		for _, e := range b.edits {
			b.offered[view(e.key)] = struct{}{}
		}
	}
	_, offered := b.offered[string(key)]
	return offered
}

// findHome opens the map that takes the keys, if it exists. That changes nothing in the record.
func (f *field) findHome() *beside {
	b := &f.beside
	if b.found {
		return b
	}
	b.found, b.home = true, nil
	switch {
	case f.destination == nil:
		b.home, b.depth = f.source().in, f.sourceDepth()
		b.inMetadata = b.home != f.record.Root() && isMetadataKey(f.found.choice.name.keys[0])
	case f.destination.name.path.IsZero():
		b.home, b.depth, b.inMetadata = f.record.Root(), 1, false
	default:
		b.future, b.depth, b.inMetadata = f.target()
		b.depth++
		kind, reachable := b.future.kind()
		if !reachable || kind > record.Nil && kind != record.Map {
			f.err = errBlocked
		} else if kind == record.Map {
			b.home = b.future.open().Child(b.future.key)
		}
	}
	return b
}

func (b *beside) commit() {
	if len(b.merged)+len(b.edits) == 0 {
		return
	}
	if b.home == nil {
		b.home = b.future.open().Child(b.future.key)
	}
	b.home.AddAll(b.merged)
	for i := range b.edits {
		if e := &b.edits[i]; len(e.via) == 0 {
			b.home.Set(e.key, e.value)
		} else {
			place{b.home, e.via, e.key}.set(e.value)
		}
	}
}
