package process

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"sluice/internal/config"
	"sluice/internal/match/regex"
	"sluice/internal/record"
	"sluice/internal/stage/process/secrets"
)

const (
	defaultMask = "[REDACTED]"
	// minHashKeyLength is where a key stops being one that could be guessed by trying.
	minHashKeyLength = 16
)

// betweenSlashes could be a path in other steps. Here it is refused, since a pattern that finds nothing leaks.
var betweenSlashes = regexp.MustCompile(`^/.+/[imx]*$`)

type redactSettings struct {
	Common
	Kinds    []string      `key:"kinds" enum:"secret_keys,url_credentials,tokens,email,card,ip" doc:"What to look for. By default all kinds but ip."`
	Keys     []string      `key:"keys" doc:"More keys whose values are secrets, at any depth and inside text. Each is a name, which also counts as the end of a longer one, or a glob."`
	Patterns []string      `key:"patterns,whole" doc:"Regular expressions for more secrets. Of one with a group called secret, only that group is replaced."`
	Field    string        `key:"field" doc:"The only field to search. By default all but the Kubernetes metadata."`
	Fields   []string      `key:"fields" doc:"In place of field: several fields, or globs."`
	Except   []string      `key:"except" doc:"Fields and globs to leave as they are."`
	With     string        `key:"with" default:"[REDACTED]" doc:"The text that takes a secret's place."`
	HashKey  config.Secret `key:"hash_key" doc:"In place of with: the key of a hash that takes a secret's place, so that equal values can still be joined."`
	Editing
}

func (s *redactSettings) build(*Shared) func() worker {
	s.checkReplacement()
	rules, only, note := s.rules(), s.only(), s.failureNote(s.At)
	except := newFieldSet(parseFieldPatterns(s.At.Key("except"), s.Path, s.Except))
	return func() worker {
		return &redactor{masker: newMasker(rules, s.With, s.HashKey), only: only, except: except, note: note}
	}
}

func (s *redactSettings) checkReplacement() {
	breaksJSON := func(char rune) bool { return char == '"' || char == '\\' || unicode.IsControl(char) }
	if strings.ContainsFunc(s.With, breaksJSON) {
		s.At.Key("with").Errorf("may hold no double quote, backslash or control character, which would break JSON in the text")
	}
	switch {
	case !s.At.Has("hash_key"):
	case s.At.Has("with"):
		s.At.Errorf("takes either with or hash_key")
	case s.HashKey == "":
		s.At.Key("hash_key").Errorf("is empty, so anyone could compute the hashes; give a long random secret, not the name of a field")
	case len(s.HashKey) < minHashKeyLength:
		s.At.Key("hash_key").Warnf("is short enough to be guessed, and the hashed values with it; give %d random characters or more, not the name of a field", minHashKeyLength)
	}
}

func (s *redactSettings) rules() *secrets.Rules {
	rules := new(secrets.Rules)
	for kind := range secrets.Pattern {
		rules.Kinds[kind] = slices.Contains(s.Kinds, kind.String()) || !s.At.Has("kinds") && kind != secrets.IP
	}
	if s.At.Has("kinds") && len(s.Kinds)+len(s.Keys)+len(s.Patterns) == 0 {
		s.At.Key("kinds").Errorf("is empty, and there are no keys or patterns, so nothing would be redacted")
	}
	for i, key := range s.Keys {
		err := rules.AddKey(key)
		if err != nil {
			s.At.Key("keys").Index(i).Errorf("%v", err)
		}
	}
	for i, text := range s.Patterns {
		pattern, err := compilePattern(text)
		if betweenSlashes.MatchString(text) {
			err = regex.ErrSlashes
		}
		if err != nil {
			s.At.Key("patterns").Index(i).Errorf("%v", err)
			continue
		}
		rules.Patterns = append(rules.Patterns, pattern)
	}
	return rules
}

// only returns the fields to search, or nil for the whole record.
func (s *redactSettings) only() fieldSet {
	switch {
	case s.At.Has("field") && s.At.Has("fields"):
		s.At.Errorf("takes either field or fields")
	case s.At.Has("field"):
		return newFieldSet(parseFieldPatterns(s.At.Key("field"), s.Path, []string{s.Field}))
	case s.At.Has("fields") && len(s.Fields) == 0:
		s.At.Key("fields").Errorf("is empty, so nothing would be redacted; leave it out to search the whole record")
	case s.At.Has("fields"):
		return newFieldSet(parseFieldPatterns(s.At.Key("fields"), s.Path, s.Fields))
	case !s.Path.IsZero():
		return newFieldSet([]fieldPattern{{name: newName(record.Path{}, s.Path)}})
	}
	return nil
}

// warnOfLateRedaction warns of a flatten before the first redact. It joins token: {id: x} into a key
// such as token_id, which names no secret.
func warnOfLateRedaction(steps []*step) {
	first := slices.IndexFunc(steps, func(s *step) bool { return s.isSafeguard })
	for _, s := range steps[:max(first, 0)] {
		if s.typeName == "flatten" {
			s.at.Warnf("flatten renames the fields inside a secret's map, so that redact may miss them; put redact before it")
		}
	}
}
