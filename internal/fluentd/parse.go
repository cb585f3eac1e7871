package fluentd

import (
	"fmt"
	"slices"
	"strings"

	"sluice/internal/config"
)

const maxNesting = 64

// parser reads one file. Its errors never quote a value, which may be a secret.
type parser struct {
	reader *reader
	path   string
	text   string
	pos    int

	// line is the line of the offset counted.
	line, counted int
}

func (p *parser) origin() config.Origin {
	p.line += strings.Count(p.text[p.counted:p.pos], "\n")
	p.counted = p.pos
	return config.Origin{File: p.path, Line: p.line}
}

func errorAt(origin config.Origin, format string, args ...any) error {
	return fmt.Errorf("%s: %s", origin, fmt.Sprintf(format, args...))
}

func (p *parser) rest() string { return p.text[p.pos:] }

func (p *parser) skip(prefix string) bool {
	if !strings.HasPrefix(p.rest(), prefix) {
		return false
	}
	p.pos += len(prefix)
	return true
}

// skipAny moves past a run of the given characters, and returns it.
func (p *parser) skipAny(characters string) string {
	start := p.pos
	p.pos = len(p.text) - len(strings.TrimLeft(p.rest(), characters))
	return p.text[start:p.pos]
}

// skipComment moves to the end of the line if a comment starts here.
func (p *parser) skipComment() {
	if strings.HasPrefix(p.rest(), "#") {
		comment, _, _ := strings.Cut(p.rest(), "\n")
		p.pos += len(comment)
	}
}

// skipSpacing moves past blanks, line ends and comments.
func (p *parser) skipSpacing() {
	for {
		p.skipAny(" \t\n")
		if !strings.HasPrefix(p.rest(), "#") {
			return
		}
		p.skipComment()
	}
}

func (p *parser) expectLineEnd(after string) error {
	p.skipAny(" \t")
	p.skipComment()
	if p.rest() != "" && p.rest()[0] != '\n' {
		return errorAt(p.origin(), "expected the end of the line after %s", after)
	}
	return nil
}

// body reads into section until its end tag. The top level of a file ends with the file instead, also
// where that file is included inside a section.
func (p *parser) body(section *Section, topLevel bool, depth int) error {
	if depth > maxNesting {
		return errorAt(p.origin(), "sections and includes nest deeper than the limit of %d", maxNesting)
	}
	for {
		p.skipSpacing()
		var err error
		switch {
		case p.rest() == "" && topLevel:
			return nil
		case p.rest() == "":
			return errorAt(section.Origin, "<%s> has no end tag", section.Name)
		case strings.HasPrefix(p.rest(), "</"):
			return p.endTag(section, topLevel)
		case p.rest()[0] == '<':
			err = p.section(section, depth)
		default:
			err = p.param(section, topLevel, depth)
		}
		if err != nil {
			return err
		}
	}
}

func (p *parser) sectionName() string {
	return p.skipAny("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
}

func (p *parser) closeTag() error {
	p.skipSpacing()
	if !p.skip(">") {
		return errorAt(p.origin(), `expected ">"`)
	}
	return p.expectLineEnd("a tag")
}

func (p *parser) endTag(section *Section, topLevel bool) error {
	origin := p.origin()
	p.skip("</")
	name := p.sectionName()
	if topLevel {
		return errorAt(origin, "</%s> closes nothing", name)
	}
	if name != section.Name {
		return errorAt(origin, "</%s> does not close the <%s> of line %d", name, section.Name, section.Line)
	}
	return p.closeTag()
}

func (p *parser) section(parent *Section, depth int) error {
	section := &Section{Origin: p.origin()}
	p.skip("<")
	section.Name = p.sectionName()
	p.skipSpacing()
	arg, err := p.string(p.bareArg)
	if err != nil {
		return err
	}
	section.Arg = arg
	if err := p.closeTag(); err != nil {
		return err
	}
	parent.Sections = append(parent.Sections, section)
	return p.body(section, false, depth+1)
}

func (p *parser) param(section *Section, topLevel bool, depth int) error {
	origin := p.origin()
	key, err := p.string(p.bareKey)
	if err != nil {
		return err
	}
	gap := p.skipAny(" \t\n")
	if topLevel && (key.Text == "@include" || key.Text == "include") {
		p.skipSpacing()
		return p.include(section, origin, depth)
	}
	param := &Param{Origin: origin, Key: key.Text}
	switch {
	case p.rest() == "" || strings.Contains(gap, "\n"):
		param.Ruby = key.Ruby
		section.set(param)
		return nil
	case gap == "":
		return errorAt(origin, "expected a space after the key")
	case key.Text == "@include":
		return p.include(section, origin, depth)
	case isReserved(key.Text) && (topLevel || slices.Contains([]string{"match", "source", "filter", "system"}, section.Name)):
		return errorAt(origin, "only @type, @id, @label and @log_level may start with @")
	}
	param.Value, err = p.value()
	if err != nil {
		return err
	}
	param.Ruby = param.Ruby || key.Ruby
	section.set(param)
	return p.expectLineEnd("a value")
}

func isReserved(key string) bool {
	return strings.HasPrefix(key, "@") && !slices.Contains([]string{"@type", "@id", "@label", "@log_level"}, key)
}

func (p *parser) include(section *Section, origin config.Origin, depth int) error {
	target, err := p.string(p.bareValue)
	if err != nil {
		return err
	}
	return p.reader.include(section, origin, target, depth+1)
}
