//go:build faultinject

package process

import (
	"sluice/internal/config"
	"sluice/internal/record"
)

// faultTypes lets tests force a real segmentation fault inside the host.
func faultTypes() config.Types[Settings] {
	return config.Types[Settings]{"fault": func() Settings { return new(faultSettings) }}
}

type faultSettings struct {
	Common
}

func (*faultSettings) build(*Shared) func() worker {
	return func() worker { return new(fault) }
}

type fault struct{ nowhere *record.Record }

func (f *fault) process(_ *pass, r *record.Record) error {
	r.Index = f.nowhere.Index
	return nil
}
