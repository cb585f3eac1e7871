package pipeline

import (
	"slices"
	"strings"
	"time"

	"sluice/internal/config"
	"sluice/internal/delivery/sender"
	"sluice/internal/output"
	"sluice/internal/record"
)

// configuredOutput is an output with the settings that all outputs have.
type configuredOutput struct {
	sender.Destination
	at          config.Node
	metadataKey []byte // empty if metadata stays out of the body
	carries     bool   // it sends metadata beside the body
	ownKey      bool   // metadata_key is set, and not just the default
	reserved    bool   // it is a secondary or a reemit_to target
	used        bool   // some setting names it
}

func (p *Pipeline) buildOutputs() {
	if len(p.settings.Outputs) == 0 {
		p.settings.At.Key("outputs").Errorf("at least one output is required; in fluent-bit.conf, set Type, Output.1 or Config_File")
	}
	for _, at := range p.settings.Outputs {
		d := p.buildOutput(at)
		if p.output(d.Name) != nil {
			at.Key("name").Errorf("another output is called %q too", d.Name)
		} else if d.Name != "" {
			p.outputsByName[d.Name] = len(p.outputs)
		}
		p.outputs = append(p.outputs, d)
	}
	for _, d := range p.outputs {
		if d.Secondary == "" {
			continue
		}
		for _, number := range p.outputNumbers([]string{d.Secondary}, d.at.Key("secondary")) {
			p.outputs[number].reserved = true
		}
		if p.isOwnSecondary(d) {
			d.at.Key("secondary").Errorf("leads back to %q itself", d.Name)
		}
	}
}

func (p *Pipeline) buildOutput(at config.Node) *configuredOutput {
	d := &configuredOutput{at: at}
	d.Name = at.Key("name").Text()
	if d.Name == "" && len(p.settings.Outputs) == 1 {
		d.Name = defaultOutputName
	} else if d.Name == "" {
		at.Key("name").Errorf("is required when there are several outputs")
	}
	settings, _, ok := OutputTypes().Pick(at)
	if !ok {
		return d
	}
	var common OutputSettings
	at.Decode(&common, settings)
	d.Secondary, d.SecondaryAfter = common.Secondary, common.SecondaryAfter
	d.QueueLimit, d.DropOldest = int64(common.QueueLimit), common.WhenFull == "drop_oldest"
	d.MetadataKey = func(owner string) []byte { return d.metadataKeyFor(p.output(owner)) }
	d.Output = settings.Build(at, d.Name, p.scope.With("output", d.Name))
	carrier, ok := d.Output.(output.MetadataCarrier)
	d.carries, d.ownKey = ok && carrier.CarriesMetadata(), at.Has("metadata_key")
	metadataKey, err := record.ParseKey(common.MetadataKey)
	if err != nil {
		at.Key("metadata_key").Errorf("%v", err)
	}
	if !d.carries {
		d.metadataKey = []byte(metadataKey)
	}
	if keeper, ok := d.Output.(output.OrderKeeper); ok && p.keepsArrivalOrder() {
		keeper.KeepOrder()
	}
	return d
}

// metadataKeyFor returns the key that d uses for records meant for owner. A secondary stores what its
// output would have, or metadata that the output leaves out would reach it by replay.
func (d *configuredOutput) metadataKeyFor(owner *configuredOutput) []byte {
	if d.ownKey || d.carries || owner.carries {
		return d.metadataKey
	}
	return owner.metadataKey
}

const defaultOutputName = "default"

func (p *Pipeline) keepsArrivalOrder() bool { return p.settings.EmitMode == "record" }

func (p *Pipeline) isOwnSecondary(d *configuredOutput) bool {
	next := p.output(d.Secondary)
	for steps := 0; next != nil && next != d && steps < len(p.outputs); steps++ {
		next = p.output(next.Secondary)
	}
	return next == d
}

// OutputNames returns the outputs' names, in the order configured.
func (p *Pipeline) OutputNames() []string {
	names := make([]string, len(p.outputs))
	for i, d := range p.outputs {
		names[i] = d.Name
	}
	return names
}

// output returns the output of that name, or nil.
func (p *Pipeline) output(name string) *configuredOutput {
	if number, ok := p.outputsByName[name]; ok {
		return p.outputs[number]
	}
	return nil
}

// outputNumbers resolves names, each output once, and reports those that dangle.
func (p *Pipeline) outputNumbers(names []string, at config.Node) []int {
	var numbers []int
	for i, name := range names {
		if number, ok := p.outputsByName[name]; !ok {
			at.Index(i).Errorf("no output is called %q%s", name, p.hint(func() string { return config.Hint(name, p.OutputNames()) }))
		} else if !slices.Contains(numbers, number) {
			numbers = append(numbers, number)
			p.outputs[number].used = true
		}
	}
	return numbers
}

// mostHints keeps a mistake that every route repeats from costing routes times outputs.
const mostHints = 20

// hint returns the end of a message about an output's name, or nothing once a load has given mostHints.
func (p *Pipeline) hint(text func() string) string {
	p.hints++
	if p.hints > mostHints {
		return ""
	}
	return text()
}

// implyOutputs gives outputs to the routes that name none: the one ordinary output, or all of them
// if there are no routes to choose between.
func (p *Pipeline) implyOutputs(all bool) {
	routes := slices.DeleteFunc(slices.Clone(p.routes), func(b *branch) bool { return b.at.Has("outputs") })
	if len(routes) == 0 {
		return
	}
	var ordinary []string
	var numbers []int
	for number, d := range p.outputs {
		if !d.reserved {
			ordinary, numbers = append(ordinary, d.Name), append(numbers, number)
			d.used = true
		}
	}
	for _, b := range routes {
		at := b.at.Key("outputs")
		switch {
		case len(ordinary) == 0 && len(p.outputs) > 0:
			at.Errorf("every output is a secondary or a reemit_to target; name those for ordinary records in default_route")
		case len(ordinary) > 1 && !all:
			at.Errorf("is required%s", p.hint(func() string { return "; choose from " + strings.Join(ordinary, ", ") }))
		default:
			b.outputs = numbers
		}
	}
}

func (p *Pipeline) warnOfUnusedOutputs() {
	for _, d := range p.outputs {
		if !d.used {
			d.at.Warnf("no route sends records to %q", d.Name)
		}
	}
}

// HurrySecondaries lowers every secondary_after to at most limit. It precedes the start.
func (p *Pipeline) HurrySecondaries(limit time.Duration) {
	for _, d := range p.outputs {
		d.SecondaryAfter = min(d.SecondaryAfter, limit)
	}
}
