package process

import (
	"bytes"
	"context"

	"sluice/internal/record"
)

const (
	// shortestTelling is the length from which a secret's text is unlikely to stand in another field by chance.
	shortestTelling = 4
	// mostSearched bounds the searches in one record. With more secrets, any field is taken to hold one.
	mostSearched = 256
)

// Exposure is what redact steps find in a record once the steps before them have run. Those may parse,
// decode or rename a value into a secret that Chain.Redact does not see in the record as it is.
type Exposure struct {
	before  *record.View
	secrets [][]byte
	// moved are the keys of the fields that did not reach a redact step as they were.
	moved map[string]bool
}

// NewExposure returns an Exposure for LookAhead to fill. The record may be edited afterwards.
func NewExposure(r *record.Record) *Exposure { return &Exposure{before: r.Fork().View()} }

// LookAhead edits r as the chain would, and notes in e what its redact steps find. It drops, counts and
// logs nothing, and asks no name server.
func (c *Chain) LookAhead(tag string, r *record.Record, e *Exposure) {
	if c.IsEmpty() {
		return
	}
	call := Call{Ctx: context.Background(), Tag: tag, Trial: true}
	call.onSecret = func(secret []byte) { e.secrets = append(e.secrets, bytes.Clone(secret)) }
	for _, s := range c.steps {
		if s.typeName == "name_resolver" {
			continue
		}
		if s.isSafeguard {
			e.noteMoved(r)
		}
		s.run(call, []*record.Record{r})
	}
}

func (e *Exposure) noteMoved(r *record.Record) {
	for _, f := range e.before.Fields() {
		if bytes.Equal(r.Root().Get(f.Key), f.Value) {
			continue
		}
		if e.moved == nil {
			e.moved = map[string]bool{}
		}
		e.moved[string(f.Key)] = true
	}
}

// Mask masks whole each field that still gives one of the secrets away. It follows Chain.Redact.
func (e *Exposure) Mask(r *record.Record) {
	if len(e.secrets) == 0 {
		return
	}
	// Which field a decoded secret came from is not known. One that stays as it is, is stored anyway.
	decoded := e.hasDecodedSecret()
	for _, f := range r.View().Fields() {
		moved := e.moved[string(f.Key)]
		if !moved && isMetadataKey(f.Key) {
			continue
		}
		if moved && decoded || e.isInside(f.Value, moved) {
			r.Root().Set(f.Key, r.Batch().NewText([]byte(defaultMask)))
		}
	}
}

// hasDecodedSecret reports whether a secret was found more often than the record spells it out.
func (e *Exposure) hasDecodedSecret() bool {
	body, found := e.before.AppendBody(nil), map[string]int{}
	for i, secret := range e.secrets {
		found[string(secret)]++
		if i == mostSearched || bytes.Count(body, secret) < found[string(secret)] {
			return true
		}
	}
	return false
}

func (e *Exposure) isInside(value record.Value, howeverShort bool) bool {
	for i, secret := range e.secrets {
		if i == mostSearched || (howeverShort || len(secret) >= shortestTelling) && bytes.Contains(value, secret) {
			return true
		}
	}
	return false
}
