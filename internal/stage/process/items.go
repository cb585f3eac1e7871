package process

import (
	"cmp"
	"iter"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

// eachItem applies a step to the field's value or, if that is a list, to each of its items. The result
// is then a list too, in which an item that fails stays as it is. The step fails only if all items do.
//
// A list that a glob found is one value, since a glob cannot help catching fields of the wrong kind.
func (f *field) eachItem(apply func(*field) error) error {
	if f.value.Kind() != record.Array || f.found.choice.glob != nil {
		return apply(f)
	}
	list := f.value
	results := msgp.AppendArrayHeader(nil, uint32(list.Len()))
	var failure error
	var succeeded, hasResult, hasReplacement bool
	for item := range list.Items() {
		f.value, f.result, f.replacement = item, nil, nil
		var err error
		if item.Kind() != record.Nil {
			err = apply(f)
			succeeded = succeeded || err == nil
		}
		switch {
		case err != nil:
			failure = cmp.Or(failure, err)
		case f.result != nil:
			item, hasResult = f.result, true
		case f.replacement != nil:
			item, hasReplacement = f.replacement, true
		}
		results = append(results, item...)
	}
	f.value, f.result, f.replacement = list, nil, nil
	switch {
	case !succeeded:
		return failure
	case hasResult:
		f.set(results)
	case hasReplacement:
		f.replace(results)
	}
	if failure != nil && f.removesSource && !hasReplacement && (!hasResult || f.destination != nil) {
		f.replace(list) // which keeps it, since not all of it was parsed
	}
	return nil
}

// itemsOf yields a list's items, and any other value itself.
func itemsOf(value record.Value) iter.Seq[record.Value] {
	return func(yield func(record.Value) bool) {
		if value.Kind() != record.Array {
			yield(value)
			return
		}
		value.Items()(yield)
	}
}
