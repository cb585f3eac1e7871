// Package convert turns a Fluentd configuration into a pipeline file. Only the command uses it.
//
// Fluentd sends a record down a chain of matches and labels, while a pipeline has one flat list of routes.
// So the converter follows every way that a record can take, and writes each way as a route.
package convert

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
	"sluice/internal/fluentd"
)

// Result is a converted configuration.
type Result struct {
	// Pipeline is the pipeline file. It holds any secret that the configuration spells out.
	Pipeline []byte
	// Findings are what was not converted, and as warnings, notes on what was. They hold no secret.
	Findings []config.Finding
}

// maxRounds bounds how often a configuration is converted again, without the parts that sluice refused.
const maxRounds = 6

// File converts the configuration at path. With an error there is no result.
func File(path string) (Result, error) {
	root, includeFindings, err := fluentd.Read(path)
	if err != nil {
		return Result{}, errors.New(printable(err.Error()))
	}
	applyDefaults(root)
	refused := map[config.Origin]string{}
	for round := 1; ; round++ {
		c := newConverter(root, refused)
		for _, finding := range includeFindings {
			c.add(finding)
		}
		c.convert()
		if c.exhausted() {
			return Result{}, tooLarge(path)
		}
		document := c.document()
		refusals, err := c.verify(document)
		if err != nil {
			return Result{}, err
		}
		known := len(refused)
		for _, refusal := range refusals {
			refused[refusal.Origin] = cmp.Or(refused[refusal.Origin], refusal.Message)
		}
		if len(refused) > known && round < maxRounds {
			continue
		}
		for _, refusal := range refusals {
			c.errorf(refusal.Origin, "sluice refuses the result: %s", refusal.Message)
		}
		return c.result(document)
	}
}

func tooLarge(path string) error {
	return fmt.Errorf("%s: too many sections overlap, or the pipeline would be larger than the limit of %d MiB; import a part at a time",
		path, config.MaxFileSize>>20)
}

// converter holds one round of a conversion.
type converter struct {
	root *fluentd.Section
	// refused has the lines that sluice refused in an earlier round, each with the cause.
	refused map[config.Origin]string

	findings []config.Finding
	known    map[config.Finding]bool
	work     int

	main   *scope
	labels map[string]*scope
	scopes []*scope // main, and then the labels as written

	fluentBit  []string // sections to add to its configuration
	throttle   *throttle
	steps      []step
	routes     []*route
	outputs    []*output
	stdout     *output
	handBack   *output
	routerKeys routerKeys
	// irregular is set once some records take no route, or one that does not end their way. From then on,
	// default_route cannot stand for the last way.
	irregular bool

	routeNames, outputNames names
	// origins has the line that each node of the document was made from.
	origins map[*yaml.Node]config.Origin
}

func newConverter(root *fluentd.Section, refused map[config.Origin]string) *converter {
	return &converter{
		root: root, refused: refused,
		known: map[config.Finding]bool{}, labels: map[string]*scope{}, origins: map[*yaml.Node]config.Origin{},
		routeNames: names{"default": 1}, outputNames: names{},
	}
}

func (c *converter) convert() {
	sources := c.readTopLevel()
	for _, entry := range c.entries(sources) {
		c.follow(entry.scope, entry.flow)
	}
	c.reportUnreached()
}

// Labels that fan out into labels multiply the ways through a configuration, and so do patterns that all
// overlap. The work is therefore counted, in comparisons of two patterns.
const (
	maxWork  = 5_000_000
	itemWork = 25 // of a route, a statement or a step
)

func (c *converter) exhausted() bool { return c.work > maxWork }

// errorf reports something that is not converted. No value of a parameter may be among the arguments.
func (c *converter) errorf(at config.Origin, format string, args ...any) {
	c.add(config.Finding{Origin: at, Message: fmt.Sprintf(format, args...)})
}

// notef reports a difference, or something to do outside the pipeline.
func (c *converter) notef(at config.Origin, format string, args ...any) {
	c.add(config.Finding{Origin: at, Message: fmt.Sprintf(format, args...), Warning: true})
}

func (c *converter) add(finding config.Finding) {
	finding.File = printable(finding.File)
	finding.Message = printable(config.WithoutCredentials(withVariables(finding.Message)))
	if !c.known[finding] {
		c.known[finding] = true
		c.findings = append(c.findings, finding)
	}
}

func (c *converter) result(document *yaml.Node) (Result, error) {
	slices.SortStableFunc(c.findings, func(a, b config.Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	text, err := c.render(document)
	if len(text) > config.MaxFileSize {
		return Result{}, tooLarge(c.root.File)
	}
	return Result{Pipeline: text, Findings: c.findings}, err
}

// printable keeps text from the configuration on its line, in a comment or on a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}

// names hands out names that differ. It counts the uses of each.
type names map[string]int

func (n names) take(wish string) string {
	wish = strings.Join(strings.FieldsFunc(strings.ToLower(wish), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' && r != '-'
	}), "_")
	wish = cmp.Or(wish, "unnamed")
	name := wish
	for n[name] > 0 {
		n[wish]++
		name = fmt.Sprintf("%s_%d", wish, n[wish])
	}
	n[name]++
	return name
}
