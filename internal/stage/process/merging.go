package process

// Merging holds the setting of processors whose result is a map with keys of their own choosing.
type Merging struct {
	Merge bool `key:"merge" alias:"in_place" doc:"Put the result's keys beside the field, which stays, instead of the result in it."`
}

func (m *Merging) makes() shape {
	if m.Merge {
		return manyKeys
	}
	return oneValue
}

// mapWriter writes a map as Merging asks. Each worker has its own.
type mapWriter struct {
	merge bool
	key   [1][]byte
}

// apply runs a step whose result is a map.
func (w *mapWriter) apply(f *field, step func(*field) error) error {
	if !w.merge {
		return f.eachItem(step)
	}
	if err := step(f); err != nil {
		return err
	}
	result := f.result
	f.result = nil
	for key, value := range result.Pairs() {
		w.key[0] = key
		f.setBeside(w.key[:], value)
	}
	return nil
}
