package process

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tinylib/msgp/msgp"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/stage/process/useragent"
)

// A header's sender chooses its length, so neither the work nor the cache may grow with it freely.
// Web servers refuse headers well before maxAgentLength.
const (
	maxAgentLength       = 16 << 10
	maxCachedAgentLength = 1 << 10
)

var errAgentTooLong = fmt.Errorf("the text is longer than %d KiB, which no user agent is", maxAgentLength>>10)

type userAgentSettings struct {
	Common
	Source
	Target
	Parsing
	Merging
	CacheSize   int         `key:"cache_size" default:"10000" min:"0" doc:"The number of distinct user agents whose result is kept. 0 keeps none."`
	RegexesFile config.File `key:"regexes_file" alias:"agents_file" doc:"A regexes.yaml of the ua-parser project, in place of the built-in rules."`
}

func (s *userAgentSettings) build(shared *Shared) func() worker {
	rules, err := share(shared, agentRulesKey(s.RegexesFile), s.loadRules)
	if err != nil {
		s.At.Key("regexes_file").Errorf("%v", err)
	}
	var cache *lru.Cache[string, record.Value]
	if s.CacheSize > 0 {
		cache, _ = lru.New[string, record.Value](s.CacheSize) // it only refuses a size below 1
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, s.makes(), func() fieldWorker {
		return &agentParser{rules: rules, cache: cache, writer: mapWriter{merge: s.Merge}}
	})
}

// agentRules take megabytes, so the steps that name the same file share them.
type (
	agentRules    struct{ *useragent.Parser }
	agentRulesKey config.File
)

func (agentRules) Start() {}
func (agentRules) Close() {}

// builtInAgentRules take some 60 ms to compile, so they are kept for every later pipeline of the process.
var builtInAgentRules = sync.OnceValues(func() (*useragent.Parser, error) { return useragent.New(useragent.DefaultRules()) })

func (s *userAgentSettings) loadRules() (rules agentRules, err error) {
	if s.RegexesFile == "" {
		rules.Parser, err = builtInAgentRules()
		return rules, err
	}
	text, err := config.ReadText(string(s.RegexesFile))
	if err != nil {
		return rules, err
	}
	rules.Parser, err = useragent.New(text)
	if err != nil {
		return rules, fmt.Errorf("%s: %w", s.RegexesFile, err)
	}
	return rules, nil
}

type agentParser struct {
	rules   agentRules
	cache   *lru.Cache[string, record.Value] // nil if there is none
	scratch useragent.Scratch
	encoded []byte
	writer  mapWriter
}

func (p *agentParser) begin(*pass) { p.scratch.Matcher.Refill() }

func (p *agentParser) apply(f *field) error { return p.writer.apply(f, p.parse) }

func (p *agentParser) parse(f *field) error {
	header, err := f.text()
	if err != nil {
		return err
	}
	if len(header) > maxAgentLength {
		return errAgentTooLong
	}
	cacheable := p.cache != nil && len(header) <= maxCachedAgentLength
	if cacheable {
		if value, known := p.cache.Get(view(header)); known {
			f.set(value)
			return nil
		}
	}
	client, err := p.rules.Parse(header, &p.scratch)
	if err != nil {
		return err
	}
	p.encoded = appendClient(p.encoded[:0], client)
	value := record.Value(bytes.Clone(p.encoded))
	if cacheable {
		p.cache.Add(string(header), value)
	}
	f.set(value)
	return nil
}

func appendClient(dst []byte, client useragent.Client) []byte {
	dst = msgp.AppendMapHeader(dst, 3)
	dst = appendProduct(msgp.AppendString(dst, "userAgent"), client.Agent)
	dst = appendProduct(msgp.AppendString(dst, "os"), client.OS)
	return msgp.AppendString(msgp.AppendString(dst, "device"), client.Device)
}

func appendProduct(dst []byte, p useragent.Product) []byte {
	parts := slices.DeleteFunc([]config.Pair{
		{Key: "family", Value: p.Family},
		{Key: "major", Value: p.Major},
		{Key: "minor", Value: p.Minor},
		{Key: "patch", Value: p.Patch},
		{Key: "patchMinor", Value: p.PatchMinor},
	}, func(part config.Pair) bool { return part.Value == "" })
	dst = msgp.AppendMapHeader(dst, uint32(len(parts)))
	for _, part := range parts {
		dst = msgp.AppendString(msgp.AppendString(dst, part.Key), part.Value)
	}
	return dst
}
