package hostcheck

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"sluice/internal/pipeline"
)

// checkHandBacks follows the records that an instance hands back to the agent.
func (a *agent) checkHandBacks(start instance) {
	// A tag that a Match_Regex takes can be found only among the inputs'.
	candidates := []string{exampleTag(start.text("match"))}
	for _, input := range a.inputs {
		candidates = append(candidates, exampleTag(cmp.Or(input.text("tag"), input.plugin()+".0")))
	}
	for _, tag := range candidates {
		if start.matches(tag) && a.followHandBacks([]instance{start}, tag) {
			return
		}
	}
}

// followHandBacks follows records with a tag from the last instance of path, through any others that
// take them. It returns true once it has reported a loop.
func (a *agent) followHandBacks(path []instance, tag string) (loops bool) {
	last := path[len(path)-1]
	for _, way := range last.pipeline.HandBacks(tag) {
		input, found := a.inputAt(way.Socket)
		if !found {
			continue // Another process may listen there.
		}
		a.checkInputStorage(input)
		returning, exact := input.returningTag(way)
		if exact && !slices.ContainsFunc(a.outputs, func(output section) bool { return output.matches(returning) }) {
			input.warn(input.Origin, fmt.Sprintf("no output matches the tag %q that records come back with here, so Fluent Bit drops them", returning))
		}
		for _, next := range a.instances {
			if !next.matches(returning) {
				continue
			}
			if next.pipeline == path[0].pipeline {
				next.reportLoop(way, returning)
				return true
			}
			isNew := !slices.ContainsFunc(path, func(earlier instance) bool { return earlier.pipeline == next.pipeline })
			if isNew && a.followHandBacks(append(slices.Clone(path), next), returning) {
				return true
			}
		}
	}
	return false
}

func (s section) reportLoop(way pipeline.HandBack, tag string) {
	key, found := s.Find("match_regex")
	if !found {
		key, _ = s.Find("match")
	}
	s.hostWillFail(key, fmt.Sprintf("takes the records that the output %q hands back, with a tag such as %q, so they would loop; "+
		"narrow Match and give the route a tag outside it, or give the forward input a Tag_Prefix", way.Output, tag))
}

// inputAt returns the forward input that listens on a Unix socket.
func (a *agent) inputAt(socket string) (section, bool) {
	for _, input := range a.inputs {
		path, _ := filepath.Abs(input.text("unix_path")) // Without a working directory it matches no socket.
		if input.plugin() == "forward" && path == socket {
			return input, true
		}
	}
	return section{}, false
}

// returningTag returns the tag that a forward input gives the records, and whether it is the only one.
func (s section) returningTag(way pipeline.HandBack) (tag string, exact bool) {
	if s.text("tag_prefix") == "" && s.text("tag") != "" {
		return s.text("tag"), true
	}
	return s.text("tag_prefix") + way.Tag, way.Exact
}
