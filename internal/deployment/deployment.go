// Package deployment finds the sluice instances that a file describes, be it a pipeline file or a
// Fluent Bit configuration, and the mistakes around them that a plugin cannot see from inside.
package deployment

import (
	"fmt"
	"slices"

	"sluice/internal/config"
	"sluice/internal/fluentconf"
	"sluice/internal/mongotail"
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
	case fluentconf.Recognize(text):
		d.loadSections(report, fluentconf.Parse(report, path, text), options)
		if len(d.Pipelines)+d.Inputs == 0 && report.Err() == nil {
			report.Add(config.Finding{Origin: config.Origin{File: path}, Message: "has no output named sluice and no input named mongo_tail"})
		}
	default:
		d.add(report.FileText(path, text), options)
	}
	return d
}

func (d *Deployment) loadSections(report *config.Report, file *fluentconf.File, options pipeline.Options) {
	for _, raw := range file.Sections {
		s := newSection(report, file, raw)
		switch {
		case s.Kind == "service":
			s.checkService()
		case !slices.Contains([]string{"input", "filter", "output", "custom"}, s.Kind):
		case s.plugin() == "":
			s.errorAt(s.Origin, "the section has no Name")
		case s.Kind == "output" && s.plugin() == "sluice":
			d.add(pipeline.FromKeys(report, s.Origin, s.lookUp), options)
			s.checkKeys(pipeline.KeyNames(), hostOutputKeys)
			s.checkOutput()
		case s.Kind == "input" && s.plugin() == "mongo_tail":
			mongotail.Check(mongotail.FromKeys(report, s.Origin, s.lookUp))
			s.checkKeys(mongotail.KeyNames(), hostInputKeys)
			d.Inputs++
		}
	}
}

func (d *Deployment) add(root config.Node, options pipeline.Options) {
	options.DefaultID = fmt.Sprintf("sluice.%d", len(d.Pipelines))
	added := pipeline.Load(root, options)
	for _, earlier := range d.Pipelines {
		added.RejectSameID(earlier)
	}
	d.Pipelines = append(d.Pipelines, added)
}
