package pipeline

import "sluice/internal/record"

// maskGroupNames keeps secrets out of what the throttles log and export. They run before the
// processors, so the fields that they group by have not been redacted yet.
func (p *Pipeline) maskGroupNames() {
	for _, t := range p.throttles {
		t.MaskWith(p.maskValue)
	}
}

// maskValue returns a field's text as the first list of processors that finds a secret in it would leave it.
func (p *Pipeline) maskValue(path record.Path, value string) string {
	masked := p.top.processors.MaskValue(path, value)
	for i := 0; i < len(p.routes) && masked == value; i++ {
		masked = p.routes[i].processors.MaskValue(path, value)
	}
	return masked
}
