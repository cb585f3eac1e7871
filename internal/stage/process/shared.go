package process

import (
	"sluice/internal/config"
	"sluice/internal/telemetry"
)

// Shared is what the steps of one instance have in common. Chains are built before Start.
type Shared struct {
	scope      telemetry.Scope
	geoip2data config.File
	resources  map[any]resource
}

// resource is something that steps share, or that works in the background.
// Close must also work without Start, since a configuration may be loaded only to be checked.
type resource interface {
	Start()
	Close()
}

// NewShared returns an instance's Shared. geoip2data is the database of geoip2 steps that name none.
func NewShared(scope telemetry.Scope, geoip2data config.File) *Shared {
	return &Shared{scope: scope, geoip2data: geoip2data, resources: map[any]resource{}}
}

// share returns the resource known by key, which the first step to ask for it opens.
func share[R resource](s *Shared, key any, open func() (R, error)) (R, error) {
	if known, ok := s.resources[key].(R); ok {
		return known, nil
	}
	opened, err := open()
	if err == nil {
		s.resources[key] = opened
	}
	return opened, err
}

// Start begins the background work, if there is any.
func (s *Shared) Start() {
	for _, r := range s.resources {
		r.Start()
	}
}

// Close ends the background work. No chain may run afterwards.
func (s *Shared) Close() {
	for _, r := range s.resources {
		r.Close()
	}
	clear(s.resources)
}
