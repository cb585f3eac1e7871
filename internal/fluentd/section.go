// Package fluentd reads Fluentd's configuration: its syntax, its values and its tag patterns. It follows
// Fluentd 1.15, except that it runs no Ruby and fetches no URL.
package fluentd

import (
	"regexp"

	"sluice/internal/config"
)

// Section is a <name arg> element, or a whole file with what it includes.
type Section struct {
	config.Origin
	Name     string
	Arg      Value
	Params   []*Param // in the order written; a repeated key has its first place and its last value
	Sections []*Section

	byKey map[string]*Param
}

// Param is one "key value" line.
type Param struct {
	config.Origin
	Key string
	Value
}

// Value is text with its quotes and escapes undone. A JSON value is its compact text.
type Value struct {
	// Text holds each "#{ENV['NAME']}" as Variable("NAME").
	Text string
	// Ruby says that other embedded Ruby was left out of Text.
	Ruby bool
	// Fallbacks has the text that Fluentd uses for a variable that is not set, where one is given.
	Fallbacks []config.Pair
}

// Param returns the parameter with that key, or nil.
func (s *Section) Param(key string) *Param { return s.byKey[key] }

func (s *Section) set(param *Param) {
	if earlier := s.byKey[param.Key]; earlier != nil {
		*earlier = *param
		return
	}
	if s.byKey == nil {
		s.byKey = map[string]*Param{}
	}
	s.byKey[param.Key] = param
	s.Params = append(s.Params, param)
}

// Variable returns what stands for an environment variable inside a Value. No file that is read may hold a
// NUL, so the mark cannot be mistaken for text such as Fluentd's own ${name}.
func Variable(name string) string { return "\x00" + name + "\x00" }

var variableMark = regexp.MustCompile(`\x00\w+\x00`)

// HasVariable reports whether text holds a Variable.
func HasVariable(text string) bool { return variableMark.MatchString(text) }

// ReplaceVariables puts the result of replacement in the place of each Variable.
func ReplaceVariables(text string, replacement func(name string) string) string {
	return variableMark.ReplaceAllStringFunc(text, func(mark string) string { return replacement(mark[1 : len(mark)-1]) })
}
