package mongo

import (
	"strings"
	"unicode/utf8"

	"sluice/internal/config"
	"sluice/internal/output/mongo/document"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

// format checks the settings that shape a document.
func (s *Settings) format(at config.Node, scope telemetry.Scope) *document.Format {
	format := &document.Format{
		TimeKey: s.TimeKey, IncludeTime: s.IncludeTimeKey, IDKey: s.IDKey,
		Dot: s.ReplaceDot, Dollar: s.ReplaceDollar, BesideBroken: s.ExcludeBrokenFields,
	}
	if s.IncludeTagKey || at.Has("tag_key") && !at.Has("include_tag_key") {
		format.TagKey = s.TagKey
		if s.TagKey == s.TimeKey {
			at.Key("tag_key").Errorf("is the same field as time_key")
		}
	}
	for key, text := range map[string]*string{"replace_dot_in_key_with": s.ReplaceDot, "replace_dollar_in_key_with": s.ReplaceDollar} {
		if text != nil && !isStorableKey(*text) {
			at.Key(key).Errorf("must be UTF-8 text without a NUL byte")
		}
	}
	checkWritable(at.Key("date_keys"), s.DateKeys)
	checkWritable(at.Key("object_id_keys"), s.ObjectIDKeys)
	checkWritable(at.Key("exclude_broken_fields"), s.ExcludeBrokenFields)

	toDates, err := document.ToDates(s.DateKeys, scope.Now)
	if err != nil {
		at.Key("date_keys").Errorf("%v", err)
	}
	format.Conversions = append(document.ToObjectIDs(s.ObjectIDKeys), toDates...)
	return format
}

func checkWritable(at config.Node, paths []record.Path) {
	for i, path := range paths {
		if err := path.CheckWritable(); err != nil {
			at.Index(i).Errorf("%v", err)
		}
	}
}

func isStorableKey(key string) bool { return utf8.ValidString(key) && !strings.Contains(key, "\x00") }

// resolveFieldNames replaces the settings that name a top-level field, in any spelling, by the bare name.
func (s *Settings) resolveFieldNames(at config.Node) {
	s.TimeKey = topLevelName(at.Key("time_key"), s.TimeKey)
	s.TagKey = topLevelName(at.Key("tag_key"), s.TagKey)
	if s.TimeSeries != nil && s.TimeSeries.MetaField != "" {
		s.TimeSeries.MetaField = topLevelName(at.Key("timeseries").Key("meta_field"), s.TimeSeries.MetaField)
	}
}

// topLevelName returns the name of a field that we add or that MongoDB must find.
func topLevelName(at config.Node, text string) string {
	name, err := record.ParseKey(text)
	if err != nil {
		at.Errorf("%v", err)
		return text
	}
	switch {
	case strings.Contains(name, "."):
		at.Errorf("%q must name a top-level field with no dot in it, such as %s", text, strings.ReplaceAll(name, ".", "_"))
	case name == "" || name[0] == '$' || !isStorableKey(name):
		at.Errorf("%q must name a top-level field, with no $ in front of its name", text)
	case name == "_id" || strings.HasPrefix(name, "__broken_"):
		at.Errorf("%q is a field with another use", name)
	}
	return name
}
