package reference

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"

	"sluice/internal/config"
)

const preface = `<!-- Made from the settings structs by "make generate". Edit their tags, not this file. -->

# Settings reference

Every setting of a [pipeline](#pipeline), its [processors](#processors) and [outputs](#outputs), and
the [mongo_tail](#mongo_tail) input. [Configuration](configuration.md) explains where to write them.
Keys, type names and fixed values ignore letter case, '_' and '-'.

For completion and checks in an editor that uses the YAML language server, start a pipeline file with
'# yaml-language-server: $schema=PATH', where 'PATH' leads to [sluice.schema.json](sluice.schema.json).
The schema knows keys and the forms of values; 'sluice check' also knows how settings fit together.

## Values

| Value | Written as |
| --- | --- |
| list | A YAML list, one item alone, or text with commas between the items |
`

type page struct {
	bytes.Buffer
	*model
}

func (m *model) markdown() []byte {
	p := &page{model: m}
	p.WriteString(strings.ReplaceAll(preface, "'", "`"))
	for _, k := range kinds() {
		p.row(k.name, k.written)
	}
	p.sections(2, m.pipeline, nil)
	for _, u := range m.unions {
		p.heading(2, u.name+"s")
		p.WriteString("\nEach type says which of these shared settings it takes.\n")
		p.table(u.shared)
		for _, sections := range u.variants {
			p.sections(3, sections, u.shared)
		}
	}
	p.sections(2, m.input, nil)
	return p.Bytes()
}

func (p *page) heading(level int, title string) {
	fmt.Fprintf(p, "\n%s %s\n", strings.Repeat("#", level), title)
}

// sections writes the first at level and the others below it. Shared settings are only named.
func (p *page) sections(level int, sections []section, shared []config.Setting) {
	for i, s := range sections {
		p.heading(level+min(i, 1), s.name)
		var own []config.Setting
		var sharedKeys []string
		for _, setting := range s.settings {
			if has(shared, setting) {
				sharedKeys = append(sharedKeys, setting.Key)
			} else {
				own = append(own, setting)
			}
		}
		if sharedKeys != nil {
			fmt.Fprintf(p, "\nShared settings: %s.\n", codeList(sharedKeys))
		}
		if own != nil {
			p.table(own)
		}
	}
}

func (p *page) table(settings []config.Setting) {
	p.WriteString("\n| Key | Value | Default | Meaning |\n| --- | --- | --- | --- |\n")
	// Doc tags are plain text.
	escaper := strings.NewReplacer("*", `\*`, "<", `\<`, "$", `\$`, "__", `\_\_`)
	for _, s := range settings {
		p.row(codeList(s.Keys()), p.value(s), fallback(s), escaper.Replace(s.Doc))
	}
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(p, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	p.WriteString("|\n")
}

func (p *page) value(s config.Setting) string {
	item, isList := itemType(s)
	text := kindName(item)
	switch {
	case s.Enum != nil:
		text = codeList(s.Enum)
	case p.isUnion(s):
		text = link(s.Of + "s")
	case hasSettings(item) && readsText(item):
		text = link(p.names[item]) + " or text"
	case hasSettings(item):
		text = link(p.names[item])
	}
	if isList {
		text = "list of " + text
	}
	return text + limits(s)
}

func limits(s config.Setting) (text string) {
	if s.Whole {
		text += ", not split at commas"
	}
	if s.Positive {
		text += ", above 0"
	}
	if s.Min != "" {
		text += ", at least " + s.Min
	}
	if s.Max != "" {
		text += ", at most " + s.Max
	}
	return text
}

func fallback(s config.Setting) string {
	switch {
	case s.Required:
		return "required"
	case s.Default != "":
		return "`" + s.Default + "`"
	case s.Type.Kind() == reflect.Bool:
		return "`false`"
	}
	return ""
}

func link(heading string) string {
	return fmt.Sprintf("[%s](#%s)", heading, strings.ReplaceAll(heading, ".", ""))
}

func codeList(items []string) string { return "`" + strings.Join(items, "`, `") + "`" }
