// Package useragent tells browser, operating system and device from a User-Agent header, by the
// rules of the ua-parser project.
package useragent

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ua-parser/uap-go/uaparser"
	"go.yaml.in/yaml/v3"

	"sluice/internal/match/regex"
)

// Product is a browser or an operating system. Parts that are not known are empty.
type Product struct {
	Family, Major, Minor, Patch, PatchMinor string
}

// Client is what a header says. It shares no memory with the header.
type Client struct {
	Agent, OS Product
	Device    string
}

// Parser holds a set of rules. Goroutines may share it.
type Parser struct {
	agents, systems, devices []rule
	filter                   prefilter
}

// Scratch is the working memory of one goroutine. The zero value is ready to use.
type Scratch struct {
	Matcher regex.Matcher
	folded  []byte
	found   []bool // by the prefilter's number for a set of literals
}

// rulesFile is a regexes.yaml: sections, each a list of entries.
type rulesFile map[string][]map[string]string

// DefaultRules returns the regexes.yaml that comes with uap-go.
func DefaultRules() []byte { return uaparser.DefinitionYaml }

// New compiles the text of a regexes.yaml.
func New(rules []byte) (*Parser, error) {
	var file rulesFile
	if err := yaml.Unmarshal(rules, &file); err != nil {
		return nil, err
	}
	p := &Parser{}
	var agentErr, systemErr, deviceErr error
	p.agents, agentErr = p.compile(file, "user_agent_parsers",
		"family_replacement", "v1_replacement", "v2_replacement", "v3_replacement")
	p.systems, systemErr = p.compile(file, "os_parsers",
		"os_replacement", "os_v1_replacement", "os_v2_replacement", "os_v3_replacement", "os_v4_replacement")
	p.devices, deviceErr = p.compile(file, "device_parsers", deviceReplacement)
	if err := cmp.Or(agentErr, systemErr, deviceErr); err != nil {
		return nil, err
	}
	if len(p.agents)+len(p.systems)+len(p.devices) == 0 {
		return nil, errors.New("no rules under user_agent_parsers, os_parsers or device_parsers")
	}
	return p, nil
}

func (p *Parser) compile(file rulesFile, section string, replacements ...string) ([]rule, error) {
	rules := make([]rule, len(file[section]))
	for i, entry := range file[section] {
		var err error
		rules[i], err = newRule(entry, replacements, &p.filter)
		if err != nil {
			return nil, fmt.Errorf("%s, rule %d: %w", section, i+1, err)
		}
	}
	return rules, nil
}

// Parse applies the first rule of each kind that fits. Its only error is regex.ErrTooCostly.
func (p *Parser) Parse(header []byte, scratch *Scratch) (Client, error) {
	p.filter.scan(header, scratch)
	agent, agentErr := recognise(p.agents, header, scratch)
	system, systemErr := recognise(p.systems, header, scratch)
	device, deviceErr := recognise(p.devices, header, scratch)
	return Client{Agent: agent, OS: system, Device: device.Family}, cmp.Or(agentErr, systemErr, deviceErr)
}

func recognise(rules []rule, header []byte, scratch *Scratch) (Product, error) {
	for i := range rules {
		r := &rules[i]
		if !scratch.foundAll(r.needs) {
			continue
		}
		match, err := scratch.Matcher.Find(r.regex, header)
		if err != nil {
			return Product{}, err
		}
		if match == nil {
			continue
		}
		if product := r.product(header, match); product.Family != "" {
			return product, nil
		}
	}
	return Product{Family: "Other"}, nil
}
