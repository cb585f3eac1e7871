// Package kubernetes turns the plain lines of a node's container logs into records: it reads the
// runtime's format, joins split lines and stack traces, and attaches the metadata of pod and namespace.
package kubernetes

import (
	"errors"
	"os"
	"strings"

	"sluice/internal/config"
	"sluice/internal/match/regex"
	"sluice/internal/record"
	"sluice/internal/stage/kubernetes/multiline"
	"sluice/internal/stage/route"
)

// Settings configure the stage.
type Settings struct {
	At config.Node

	NodeName        string      `key:"node_name,required" doc:"The node that the agent runs on. Only its pods are watched."`
	Kubeconfig      config.File `key:"kubeconfig" doc:"A kubeconfig file, for use outside a cluster. By default the pod's service account is used."`
	PathKey         string      `key:"path_key" doc:"The field that holds the log file's path, as tail's Path_Key names it. It is removed. Without it, the file's name is read from the tag."`
	OffsetKey       string      `key:"offset_key" doc:"The field that holds the line's offset in its file, as tail's Offset_Key names it. It is removed. With it, only lines that were neighbours are joined, in whatever order chunks come."`
	Annotations     bool        `key:"annotations" default:"false" doc:"Attach the pod's annotations."`
	NamespaceLabels bool        `key:"namespace_labels" default:"true" doc:"Attach kubernetes_namespace, with the namespace's name and labels."`
	Multiline       []Multiline `key:"multiline" doc:"The kinds of record that span lines: java, python, go, or a map with start."`
	AllowExclude    bool        `key:"allow_exclude" alias:"k8s-logging.exclude" default:"false" doc:"Drop the logs of pods that ask for it with a fluentbit.io/exclude annotation."`
}

// Multiline is one entry of multiline: a language's name, or a map.
type Multiline struct {
	At config.Node

	Start string            `key:"start,required" doc:"A regular expression in Ruby's syntax that is found in a record's first line. Other lines continue the record before them."`
	Match []route.Statement `key:"match" doc:"The containers that the entry is for, as in a route. Without it, all."`

	language string
}

// UnmarshalText reads a language's name.
func (m *Multiline) UnmarshalText(text []byte) error {
	language, known := config.Lookup(string(text), []string{"java", "python", "go"})
	if !known {
		return errors.New(`expected java, python, go, or a map such as {start: '^\d{4}-'}`)
	}
	m.language = language
	return nil
}

// check reads the names of fields, and reports what decoding cannot know.
func (s *Settings) check() {
	if at := s.At.Key("node_name"); at.Kind() == config.Scalar && strings.TrimSpace(s.NodeName) == "" {
		at.Errorf("is empty; in a pod, fill a variable from the field spec.nodeName")
	}
	s.PathKey = parseFieldName(s.At.Key("path_key"), s.PathKey)
	s.OffsetKey = parseFieldName(s.At.Key("offset_key"), s.OffsetKey)
	if s.OffsetKey != "" && s.OffsetKey == s.PathKey {
		s.At.Key("offset_key").Errorf("cannot be the same field as path_key")
	}
	if s.Kubeconfig != "" {
		if _, err := os.Stat(string(s.Kubeconfig)); err != nil {
			s.At.Key("kubeconfig").Warnf("%v; until it can be read, records get no labels", err)
		}
	}
}

// parseFieldName reads a setting that names one of tail's fields, or is empty.
func parseFieldName(at config.Node, text string) string {
	if text == "" {
		return ""
	}
	name, err := record.ParseKey(text)
	if err != nil {
		at.Errorf("%v", err)
	}
	if name == "log" {
		at.Errorf("cannot be log, which holds the line")
	}
	return name
}

// multilineChooser knows which entries of multiline are for which containers.
type multilineChooser struct {
	languages multiline.Rules
	starts    []*regex.Regex
	// router has a route for each of starts.
	router *route.Router
}

func newMultilineChooser(entries []Multiline) *multilineChooser {
	c := new(multilineChooser)
	var matches [][]route.Statement
	for _, entry := range entries {
		switch {
		case entry.language == "java":
			c.languages.Java = true
		case entry.language == "python":
			c.languages.Python = true
		case entry.language == "go":
			c.languages.Go = true
		case entry.Start == "":
			if at := entry.At.Key("start"); at.Kind() == config.Scalar {
				at.Errorf("is empty")
			}
		default:
			start, err := regex.Compile(entry.Start, regex.Ruby)
			if err != nil {
				entry.At.Key("start").Errorf("%q is not a regular expression: %v", entry.Start, err)
				continue
			}
			c.starts = append(c.starts, start)
			matches = append(matches, entry.Match)
		}
	}
	c.router = route.New(matches, false)
	return c
}

// rulesFor returns the rules for the stream that has such records.
func (c *multilineChooser) rulesFor(example *record.Record, tag string) multiline.Rules {
	rules := c.languages
	if len(c.starts) > 0 {
		for _, number := range c.router.ForChunk(tag).Routes(example) {
			rules.Starts = append(rules.Starts, c.starts[number])
		}
	}
	return rules
}
