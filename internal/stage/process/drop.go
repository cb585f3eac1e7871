package process

import (
	"strings"

	"sluice/internal/config"
	"sluice/internal/record"
)

type dropSettings struct {
	Common
}

func (s *dropSettings) build(*Shared) func() worker {
	if at := s.At.Key("if"); at.Kind() <= config.Scalar && strings.TrimSpace(at.Text()) == "" {
		at.Errorf("is required; write `if: true` to drop every record")
	}
	return func() worker { return dropper{} }
}

type dropper struct{}

func (dropper) process(*pass, *record.Record) error { return errDrop }
