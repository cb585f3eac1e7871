package docs

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
	"sluice/internal/fluentbit/hostconf"
	"sluice/internal/testenv"
	"sluice/tests/agent"
)

func schemaValidator(t *testing.T) func(text string) error {
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(testenv.Root(), "docs", "sluice.schema.json"))
	agent.Must(t, err)
	return func(text string) error {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return err
		}
		return schema.Validate(document)
	}
}

func TestSchemaAcceptsEveryPipeline(t *testing.T) {
	validate := schemaValidator(t)
	check := func(t *testing.T, place, text string) {
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", place, err)
		}
	}
	checkInline := func(t *testing.T, place, path string) {
		for _, section := range hostconf.Read(new(config.Report), path).Sections {
			if key, ok := section.Find("config"); ok {
				check(t, place, key.Value)
			}
		}
	}
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			if b.info == "yaml" || b.info == "yaml fragment" && strings.HasPrefix(b.text, "processors:") {
				check(t, b.place, b.text)
			} else if b.info == "yaml fluent-bit" {
				checkInline(t, b.place, writeFile(t, "fluent-bit.yaml", b.text))
			}
		}
	}
	eachShipped(t, func(t *testing.T, name string, text []byte) {
		if hostconf.Recognize(text) {
			checkInline(t, name, name)
		} else {
			check(t, name, string(text))
		}
	})
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	const out = "\noutputs: [{type: file, path: '-'}]"
	validate := schemaValidator(t)
	t.Setenv("NUMBER", "5")
	for text, valid := range map[string]bool{
		`outputs: {type: forward, servers: "a:1, b:2", keepalive: off, max_message_size: 1MiB}`:        true,
		`outputs: [{type: forward, servers: [a, {host: b, port: "${NUMBER}", weight: 1_0}]}]`:          true,
		`outputs: [{type: mongo, url: "mongodb://a/b", indexes: [level, {keys: {a: 1}}], read: null}]`: true,
		`Outputs: [{Type: FILE, Path: "-"}]`:                                                           true,
		`routes: [{match: {labels: "app:web,env:dev", hosts: 12}}]` + "\ndefault_route: Drop" + out:    true,
		`throttle: {default: {group_by: a, bucketSize: 5, duration: 60, action: ReEmit}}` + out:        true,
		`throttle: "{default: {bucket_size: -1}}"` + out:                                               true,
		`processors: [{type: DecodeUrl, field: a}, {type: modify, set: {a: [1]}}]` + out:               true,

		`sticky_tag: true` + out:                                                       false,
		`sticky_tags: maybe` + out:                                                     false,
		`emit_mode: single` + out:                                                      false,
		`hold_limit: 5 apples` + out:                                                   false,
		`flush_timeout: soon` + out:                                                    false,
		`flush_timeout: 0` + out:                                                       false,
		`default_route: dorp` + out:                                                    false,
		`routes: [{match: [{namespace: [a]}]}]` + out:                                  false,
		`throttle: {quotas: [{bucket_sise: 1}]}` + out:                                 false,
		`processors: [{type: grock, field: a}]` + out:                                  false,
		`processors: [{field: a}]` + out:                                               false,
		`processors: [{type: ParseJson, field: a, pattern: x}]` + out:                  false,
		`routes: [{processors: [{type: parse_json, field: a, merged: true}]}]` + out:   false,
		`outputs: [{type: file}]`:                                                      false,
		`outputs: [{type: forward, servers: [{host: a, port: 70000}]}]`:                false,
		`outputs: [{type: forward, servers: [{host: a, wieght: 1}]}]`:                  false,
		`outputs: [{type: mongo, connection_string: "mongodb://a/b", colection: web}]`: false,
	} {
		if err := load(writeFile(t, "pipeline.yaml", text)).Err(); (err == nil) != valid {
			t.Errorf("%s\nthe loader says: %v", text, err)
		}
		if err := validate(text); (err == nil) != valid {
			t.Errorf("%s\nthe schema says: %v", text, err)
		}
	}
}
