package condition

import (
	"reflect"

	"sluice/internal/record"
)

// member is container[key], but nil where expr would fail: items[3].name with no such item.
// A negative index counts from the end.
func member(container, key value) value {
	switch container.kind {
	case encodedKind:
		return fromField(encodedMember(container.bytes(), key))
	case otherKind:
		return fromAny(decodedMember(container.other(), key.decoded()))
	}
	return value{}
}

func encodedMember(container record.Value, key value) record.Value {
	if key.kind == textKind {
		return container.Key(key.bytes())
	}
	if key.kind != intKind {
		return nil
	}
	index := key.number
	if index < 0 {
		index += int64(container.Len())
	}
	for item := range container.Items() {
		if index == 0 {
			return item
		}
		index--
	}
	return nil
}

func decodedMember(container, key any) any {
	in, at := reflect.ValueOf(container), reflect.ValueOf(key)
	switch {
	case in.Kind() == reflect.Map && at.IsValid() && at.Comparable() && at.Type().AssignableTo(in.Type().Key()):
		if found := in.MapIndex(at); found.IsValid() {
			return found.Interface()
		}
	case in.Kind() == reflect.Slice && at.CanInt():
		index := int(at.Int())
		if index < 0 {
			index += in.Len()
		}
		if index >= 0 && index < in.Len() {
			return in.Index(index).Interface()
		}
	}
	return nil
}
