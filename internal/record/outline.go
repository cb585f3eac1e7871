package record

// A record that was stored is read back in outline. Its body is then the msgpack map with a hole in
// place of each compound value, and its fields are only those that fill the holes. So reading it costs
// nothing for each scalar, and the records of a pod still share their metadata.

func (v *View) inOutline() bool { return v.wholeSize > 0 }

// isCompound reports whether the value is one that an outline leaves out: a map, an array or an extension.
func (v Value) isCompound() bool { return kinds[v[0]] >= Array }

func (v *View) appendFilledOutline(dst []byte, datesAsText bool) []byte {
	var copied int32
	for i := range v.root.fields {
		f := &v.root.fields[i]
		dst = append(dst, v.body[copied:f.hole]...)
		copied = f.hole
		if datesAsText && f.edited {
			dst = appendDatesAsText(dst, f.Value)
		} else {
			dst = append(dst, f.Value...)
		}
	}
	return append(dst, v.body[copied:]...)
}

// eachInOutline calls visit with every key in order, until that returns false. filling is nil for a scalar.
func (v *View) eachInOutline(visit func(key []byte, scalar Value, filling *Field) bool) {
	size, _, _ := header(v.body)
	fillings := v.root.fields
	for rest := []byte(v.body[size:]); len(rest) > 0; {
		var key, scalar Value
		var filling *Field
		key, rest = cut(rest)
		if len(fillings) > 0 && int(fillings[0].hole) == len(v.body)-len(rest) {
			filling, fillings = &fillings[0], fillings[1:]
		} else {
			scalar, rest = cut(rest)
		}
		if len(key) == 0 || !visit(key.AsText(), scalar, filling) {
			return
		}
	}
}

func (v *View) appendOutlinedFields(dst []Field) []Field {
	v.eachInOutline(func(key []byte, scalar Value, filling *Field) bool {
		if filling != nil {
			dst = append(dst, *filling)
		} else {
			dst = AppendField(dst, key, scalar)
		}
		return true
	})
	return dst
}

// inOutlineItself returns the scalar under a top-level key.
func (v *View) inOutlineItself(wanted []byte) (found Value) {
	v.eachInOutline(func(key []byte, scalar Value, _ *Field) bool {
		if string(key) == string(wanted) {
			found = scalar
		}
		return found == nil
	})
	return found
}

// editable returns a copy of the record that may be edited.
func (v *View) editable() *Record {
	fork := (*Record)(v).Fork()
	if v.inOutline() {
		fork.root.fields = v.appendOutlinedFields(v.batch.fields.take(v.body.Len()))
		fork.body, fork.wholeSize = nil, 0
	}
	return fork
}
