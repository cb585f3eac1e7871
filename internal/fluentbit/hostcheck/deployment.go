// Package hostcheck finds the sluice instances that a file describes, be it a pipeline file or a
// Fluent Bit configuration, and the mistakes around them that a plugin cannot see from inside.
package hostcheck

import (
	"fmt"
	"slices"
	"strconv"

	"sluice/internal/config"
	"sluice/internal/fluentbit/hostconf"
	"sluice/internal/input/mongotail"
	"sluice/internal/pipeline"
)

// Deployment is what one file sets up.
type Deployment struct {
	Pipelines []*pipeline.Pipeline
	// Inputs counts the mongo_tail sections.
	Inputs int
}

// Load reads the file at path, touching no network. If report then has an error, nothing in the
// result may be used.
func Load(report *config.Report, path string, options pipeline.Options) Deployment {
	var d Deployment
	text, err := config.ReadText(path)
	switch {
	case err != nil:
		report.Add(config.Finding{Message: err.Error()})
	case hostconf.Recognize(text):
		d.loadSections(report, hostconf.Parse(report, path, text), options)
		if len(d.Pipelines)+d.Inputs == 0 && report.Err() == nil {
			report.Add(config.Finding{Origin: config.Origin{File: path}, Message: "has no output named sluice and no input named mongo_tail"})
		}
	default:
		d.add(report.FileText(path, text), options)
	}
	return d
}

// agent is the sections of one Fluent Bit configuration, for the checks that look at several.
type agent struct {
	services, inputs, outputs []section
	instances                 []instance // the outputs that are sluice
}

// instance is a sluice section with its pipeline.
type instance struct {
	section
	pipeline *pipeline.Pipeline
}

func (d *Deployment) loadSections(report *config.Report, file *hostconf.File, options pipeline.Options) {
	var a agent
	for _, raw := range file.Sections {
		s := newSection(report, file, raw)
		if s.plugin() == "" && slices.Contains([]string{"input", "filter", "output", "custom"}, s.Kind) {
			s.errorAt(s.Origin, "the section has no Name")
		}
		switch s.Kind {
		case "service":
			a.services = append(a.services, s)
			s.checkService()
		case "input":
			a.inputs = append(a.inputs, s)
			if s.plugin() == "mongo_tail" {
				mongotail.Check(mongotail.FromKeys(report, s.Origin, s.lookUp))
				s.checkKeys(mongotail.KeyNames(), hostInputKeys)
				d.Inputs++
			}
		case "output":
			a.outputs = append(a.outputs, s)
			if s.plugin() == "sluice" {
				loaded := d.add(pipeline.FromKeys(report, s.Origin, s.lookUp), options)
				s.checkKeys(pipeline.KeyNames(), hostOutputKeys)
				a.instances = append(a.instances, instance{s, loaded})
			}
		}
	}
	for _, output := range a.instances {
		if output.text("match") == "" && output.text("match_regex") == "" && !a.hasRoutes() {
			output.warn(output.Origin, "the section has no Match, so no record reaches it")
		}
		output.checkWorkers()
		a.checkStorage(output)
		a.checkHandBacks(output)
	}
}

func (i instance) checkWorkers() {
	workers, _ := strconv.Atoi(i.text("workers"))
	if workers > 1 && i.pipeline.ReadsContainerLines() {
		key, _ := i.Find("workers")
		i.warn(key.Origin, "only one worker will run, since the kubernetes setting needs chunks in order to join split lines; set Workers 1")
	}
}

// hasRoutes reports whether some input names its outputs itself, which then need no Match.
func (a *agent) hasRoutes() bool {
	return slices.ContainsFunc(a.inputs, func(input section) bool {
		_, found := input.Find("routes")
		return found
	})
}

func (d *Deployment) add(root config.Node, options pipeline.Options) *pipeline.Pipeline {
	options.DefaultID = fmt.Sprintf("sluice.%d", len(d.Pipelines))
	added := pipeline.Load(root, options)
	for _, earlier := range d.Pipelines {
		added.RejectSameID(earlier)
	}
	d.Pipelines = append(d.Pipelines, added)
	return added
}
