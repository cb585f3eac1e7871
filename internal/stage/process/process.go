// Package process runs processors: the steps that parse, enrich, change and drop records.
//
// A processor is one file and one line in Types. Its settings embed Common, and those of a field
// processor also Source and Target; it then only has to turn one field into edits: see fieldWorker.
package process

import (
	"fmt"
	"maps"

	"sluice/internal/config"
	"sluice/internal/match/condition"
)

// Settings are those of one type of processor. config.Describe lists them all, common ones included.
type Settings interface {
	common() *Common
	// build reports what is wrong on Common.At, and returns the maker of the step's workers.
	// It is called even if decoding found errors; what it returns is then never used.
	build(shared *Shared) func() worker
}

// Types returns the table of processors.
func Types() config.Types[Settings] {
	types := config.Types[Settings]{
		"convert":         func() Settings { return new(convertSettings) },
		"date_parser":     func() Settings { return new(dateParserSettings) },
		"decode_url":      func() Settings { return new(decodeURLSettings) },
		"drop":            func() Settings { return new(dropSettings) },
		"flatten":         func() Settings { return new(flattenSettings) },
		"geoip2":          func() Settings { return new(geoip2Settings) },
		"grok":            func() Settings { return new(grokSettings) },
		"modify":          func() Settings { return new(modifySettings) },
		"name_resolver":   func() Settings { return new(nameResolverSettings) },
		"parse_json":      func() Settings { return new(parseJSONSettings) },
		"parse_logfmt":    func() Settings { return new(parseLogfmtSettings) },
		"redact":          func() Settings { return new(redactSettings) },
		"replace":         func() Settings { return new(replaceSettings) },
		"sample":          func() Settings { return new(sampleSettings) },
		"syslog_priority": func() Settings { return new(syslogPrioritySettings) },
		"user_agent":      func() Settings { return new(userAgentSettings) },
		"var_extractor":   func() Settings { return new(varExtractorSettings) },
	}
	maps.Copy(types, faultTypes())
	return types
}

// Common holds the settings of every processor.
type Common struct {
	At   config.Node
	Type string              `key:"type" doc:"The kind of processor."`
	If   condition.Condition `key:"if" doc:"A condition. Records for which it does not hold skip this step."`
}

func (c *Common) common() *Common { return c }

// Build makes a chain from a list of processors, and reports what is wrong on their nodes.
// The name, such as routes.web.processors, labels the steps in logs and metrics.
func Build(nodes []config.Node, name string, shared *Shared) *Chain {
	chain := new(Chain)
	for i, node := range nodes {
		if settings, typeName, ok := Types().Pick(node); ok {
			node.Decode(settings)
			chain.steps = append(chain.steps, newStep(fmt.Sprintf("%s[%d]", name, i), typeName, settings, shared))
		}
	}
	warnOfLateRedaction(chain.steps)
	return chain
}
