package convert

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
)

// parser is a parser filter that is being turned into steps.
type parser struct {
	*block
	format *block // <parse>, or in the old spelling the filter itself

	source field
	into   field  // the map that takes the parsed keys, or nil for the record
	prefix string // of each parsed key

	pattern    string   // for grok, or "" for JSON
	captures   []string // the pattern's names
	timeFormat string
	types      config.Pairs
	dashIsNull []string
}

const (
	// These are scratch keys, which no record leaves with.
	ownTimeKey = "_own_time"
	failureKey = "_unparsed"

	accessLogStart  = `^(?<host>\S*) \S* (?<user>\S*) \[(?<time>[^\]]*)\] `
	accessLogStatus = ` (?<code>\S*) (?<size>\S*)`
	accessLogTime   = "%d/%b/%Y:%H:%M:%S %z"
)

// accessLogs has expressions with the captures of Fluentd's parsers of these names.
var accessLogs = map[string]string{
	"apache": accessLogStart + `"(?<method>\S+)(?: +(?<path>\S*) +\S*)?"` + accessLogStatus + `(?: "(?<referer>[^"]*)" "(?<agent>[^"]*)")?$`,
	"apache2": accessLogStart + `"(?<method>\S+)(?: +(?<path>(?:\\"|[^"])*?)(?: +\S*)?)?"` + accessLogStatus +
		`(?: "(?<referer>(?:\\"|[^"])*)" "(?<agent>(?:\\"|[^"])*)")?$`,
	"nginx": `^(?<remote>\S*) (?<host>\S*) (?<user>\S*) \[(?<time>[^\]]*)\] "(?<method>\S+)(?: +(?<path>[^"]*?)(?: +\S*)?)?"` + accessLogStatus +
		`(?: "(?<referer>[^"]*)" "(?<agent>[^"]*)"(?:\s+"?(?<http_x_forwarded_for>[^"]*)"?)?)?$`,
}

func parserFilter(b *block) []step {
	p := parser{block: b, format: b, source: b.requireField("key_name"), prefix: b.text("inject_key_prefix")}
	if key := b.text("hash_value_field"); key != "" {
		p.into = field{key}
	}
	if !p.readFormat() || p.source == nil {
		b.skipRest()
		return nil
	}
	b.noteKeys("sluice parses text that is not UTF-8 anyway, and logs failures once a minute", "replace_invalid_sequence", "suppress_parse_error_log", "ignore_key_not_exist")
	p.format.noteKeys("sluice has one parser, with limits of its own", "json_parser", "stream_buffer_size", "timeout")

	if p.mayWriteMetadata() {
		b.c.notef(b.Origin, "a parsed key never replaces the Kubernetes metadata; in Fluentd it does, so a pod can pose as another")
	}

	keepsRecord := b.flag("reserve_data", false)
	reportsFailure := b.flag("emit_invalid_record_to_error", true)
	removesSource := b.flag("remove_key_name_field", false) || !keepsRecord
	var before, after []step
	if !keepsRecord {
		isMissing := p.source.expression() + " == nil"
		before = p.keepOnlySource()
		if reportsFailure {
			b.c.notef(b.Origin, "a record that cannot be parsed goes on, with only its text; Fluentd drops it")
		} else {
			before = slices.Insert(before, 0, step{kind: "drop", condition: isMissing, settings: mapping()})
			after = []step{{kind: "drop", condition: failureKey + " != nil", settings: mapping()}}
		}
	} else if p.into != nil && p.into[0] != p.source[0] {
		// Fluentd leaves an empty map where there is nothing to parse.
		before = []step{modifyStep("set", put(mapping(), p.into.path(), mapping()), p.into[0])}
	}
	parsing := p.parseStep(removesSource)
	if after != nil {
		put(parsing.settings, "failure_key", text(failureKey))
	}
	saveTime, readTime := p.timeSteps(keepsRecord)
	return slices.Concat(before, saveTime, []step{parsing}, after, readTime, p.typeSteps())
}

func (p *parser) mayWriteMetadata() bool {
	isMetadata := func(key string) bool { return strings.HasPrefix(p.parsed(key)[0], "kubernetes") }
	if p.into != nil {
		return isMetadata("")
	}
	return p.pattern == "" || slices.ContainsFunc(p.captures, isMetadata)
}

// readFormat reads which parser is meant. It returns false after an error.
func (p *parser) readFormat() bool {
	name := p.text("format")
	for _, section := range p.sections("parse") {
		p.format = section
		name = section.plugin()
	}
	param := p.Param("format")
	switch {
	case name == "json" && p.prefix != "":
		p.errorf(p.Param("inject_key_prefix").Origin, "inject_key_prefix has no counterpart for JSON; hash_value_field has")
		return false
	case name == "json":
	case accessLogs[name] != "":
		p.pattern = accessLogs[name]
		p.timeFormat = accessLogTime
	case name == "regexp" || strings.HasPrefix(name, "/") && param != nil:
		if name == "regexp" {
			param = p.format.require("expression")
		}
		if param == nil {
			return false
		}
		p.pattern, _ = p.regexp(param)
		if p.pattern == "" {
			p.errorf(param.Origin, "%s: there is no expression", param.Key)
			return false
		}
		p.c.notef(param.Origin, "grok takes the quotes off a capture that is one quoted string")
	default:
		p.errorf(p.format.Origin, "the parser %s has no counterpart; json, regexp, nginx, apache and apache2 have", cmp.Or(keyName(name), "without a type"))
		return false
	}
	if p.format.flag("ignorecase", false) {
		p.pattern = "(?i)" + p.pattern
	}
	if p.format.flag("multiline", false) {
		p.pattern = "(?m)" + p.pattern
	}
	p.types = p.format.pairs("types")
	if name == "apache2" {
		p.types = config.Pairs{{Key: "code", Value: "integer"}, {Key: "size", Value: "integer"}}
		p.dashIsNull = []string{"host", "user", "size", "referer", "agent"}
	}
	p.nameCaptures()
	return true
}

var capturePiece = regexp.MustCompile(`\\.|%\{|\(\?<[^=!>][^>]*>`)

// nameCaptures finds the pattern's names, and spells them so that grok takes each as one key.
func (p *parser) nameCaptures() {
	p.pattern = capturePiece.ReplaceAllStringFunc(p.pattern, func(piece string) string {
		switch piece[0] {
		case '\\':
			return piece
		case '%':
			return `%\{`
		}
		name := piece[3 : len(piece)-1]
		p.captures = append(p.captures, name)
		name = p.prefix + name
		if !simpleKey.MatchString(name) {
			name = "[" + name + "]"
		}
		return "(?<" + name + ">"
	})
}

// parsed returns where a parsed key lands.
func (p *parser) parsed(key string) field { return extended(p.into, p.prefix+key) }

func modifyStep(action string, value *yaml.Node, writes ...string) step {
	return step{kind: "modify", settings: put(mapping(), action, value), writes: writes}
}

// keepOnlySource clears the record for the parsed keys, which replace it. A nested source moves to the top.
func (p *parser) keepOnlySource() []step {
	top := field{p.source[len(p.source)-1]}
	s := step{kind: "modify", condition: p.source.expression() + " != nil", settings: mapping(), writes: []string{anyKey}}
	if len(p.source) > 1 {
		put(s.settings, "rename", mapping(p.source.path(), top.path()))
	}
	put(s.settings, "keep", texts(top.path()))
	p.source = top
	return []step{s}
}

func (p *parser) parseStep(removesSource bool) step {
	s := step{kind: "parse_json", settings: mapping("field", p.source.path()), addsUnknownKeys: true}
	if p.pattern != "" {
		s.kind = "grok"
		put(s.settings, "pattern", text(p.pattern))
	} else if p.into == nil {
		put(s.settings, "merge", boolean(true))
		put(s.settings, "overwrite", boolean(true))
	}
	if p.into != nil {
		put(s.settings, "destination", text(p.into.path()))
		s.writes = p.into
	} else if len(p.source) > 1 {
		put(s.settings, "destination", text("."))
	}
	if removesSource {
		put(s.settings, "remove_source", boolean(true))
	}
	return s
}

// timeSteps returns the steps before and after the parsing that make the parsed time the record's.
func (p *parser) timeSteps(keepsRecord bool) (before, after []step) {
	key := cmp.Or(p.format.text("time_key"), "time")
	keepsKey := p.format.flag("keep_time_key", false)
	setsTime := !p.flag("reserve_time", false)
	dateParser := p.dateParser(p.parsed(key))
	p.format.get("estimate_current_event")
	hasKey := p.pattern == "" || slices.Contains(p.captures, key)
	if setsTime && (p.pattern == "" || !hasKey) {
		p.c.notef(p.Origin, "a record whose text has no time keeps its own; Fluentd gives it the present time")
	}
	if !hasKey || keepsKey && !setsTime {
		return nil, nil
	}
	place := p.parsed(key)
	if setsTime {
		after = append(after, step{kind: "date_parser", settings: dateParser})
	}
	if !keepsKey && setsTime {
		put(dateParser, "remove_source", boolean(true))
	} else if !keepsKey {
		after = append(after, modifyStep("remove", texts(place.path())))
	}
	if !keepsRecord || p.into != nil || slices.Equal(place, p.source) {
		return nil, after
	}
	// The record may have that key already, as a container's line has. It must be neither read nor removed.
	before = []step{modifyStep("rename", mapping(place.path(), ownTimeKey))}
	restore := modifyStep("rename", mapping(ownTimeKey, place.path()))
	if keepsKey {
		restore.condition = place.expression() + " == nil"
		return before, append(after, restore, modifyStep("remove", texts(ownTimeKey)))
	}
	return before, append(after, restore)
}

func (p *parser) dateParser(place field) *yaml.Node {
	settings := mapping("field", place.path())
	format := cmp.Or(p.format.text("time_format"), p.timeFormat)
	switch kind := p.format.text("time_type"); {
	case kind == "unixtime" || kind == "float" || format == "%s":
		put(settings, "pattern", text("UNIX"))
	case kind == "mixed":
		patterns := slices.DeleteFunc(append([]string{format}, p.format.list("time_format_fallbacks")...), func(s string) bool { return s == "" })
		for i, pattern := range patterns {
			if pattern == "unixtime" || pattern == "float" {
				patterns[i] = "UNIX"
			}
		}
		putFilled(settings, "patterns", texts(patterns...))
	case format != "":
		put(settings, "pattern", text(format))
	case p.pattern == "" && kind == "":
		put(settings, "patterns", texts("UNIX", "ISO8601"))
	}
	isLocal := p.format.flag("localtime", true)
	isUTC := p.format.flag("utc", false)
	if zone := p.format.text("timezone"); zone != "" {
		put(settings, "time_zone", text(zone))
	} else if isLocal && !isUTC && format != "" && !strings.Contains(strings.ToLower(format), "z") {
		p.c.notef(p.format.Origin, "a time without a zone is read as UTC, not in the machine's zone; see the date_parser's time_zone")
	}
	return put(settings, "destination", text("@timestamp"))
}

var convertTypes = map[string]string{"integer": "int", "float": "float", "bool": "bool", "string": "string"}

func (p *parser) typeSteps() (steps []step) {
	for _, key := range p.dashIsNull {
		s := modifyStep("set", put(mapping(), p.parsed(key).path(), null()))
		s.condition = p.parsed(key).expression() + ` == "-"`
		steps = append(steps, s)
	}
	byType := map[string][]field{}
	for _, pair := range p.types {
		if convertTypes[pair.Value] == "" {
			p.errorf(p.format.Param("types").Origin, "types: only integer, float, bool and string are converted")
		}
		byType[pair.Value] = append(byType[pair.Value], p.parsed(pair.Key))
	}
	for _, name := range []string{"integer", "float", "bool", "string"} {
		if fields := byType[name]; fields != nil {
			settings := put(mapping(), "fields", texts(paths(fields)...))
			steps = append(steps, step{kind: "convert", settings: put(settings, "to", text(convertTypes[name]))})
			p.c.notef(p.format.Origin, "a value that is not of its type stays as it is; Fluentd makes it 0 or false")
		}
	}
	return steps
}
