package tests

import (
	"strings"
	"unicode/utf16"
)

// files is a Fluent Bit configuration by file name. The main file is main.conf or main.yaml.
type files map[string]string

const (
	classicOutput = "[OUTPUT]\n    Name sluice\n    Match app\n    Type file\n    Path out\n"
	yamlOutput    = "pipeline:\n  outputs:\n    - name: sluice\n      match: app\n      type: file\n      path: out\n"
)

func classicFile(text string) files { return files{"main.conf": text} }
func yamlFile(text string) files    { return files{"main.yaml": text} }

func inUTF16(text string) string {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	return string(wide)
}

// checkCorpus has forms of file, each with part of the error that check must give, or "" for none.
var checkCorpus = map[string]struct {
	files files
	error string
}{
	"classic":                   {classicFile(classicOutput), ""},
	"CRLF":                      {classicFile(strings.ReplaceAll(classicOutput, "\n", "\r\n")), ""},
	"CR":                        {classicFile(strings.ReplaceAll(classicOutput, "\n", "\r")), "ends in CR alone"},
	"byte order mark":           {classicFile("\ufeff" + classicOutput), "byte order mark"},
	"UTF-16":                    {classicFile(inUTF16(classicOutput)), "byte order mark"},
	"uneven indentation":        {classicFile(classicOutput + "  Id a\n"), "indented unlike"},
	"double indentation":        {classicFile(classicOutput + "        Id a\n"), ""},
	"short section name":        {classicFile(strings.Replace(classicOutput, "OUTPUT", "out", 1)), ""},
	"plural section name":       {classicFile(strings.Replace(classicOutput, "OUTPUT", "OUTPUTS", 1)), ""},
	"spaces in a section name":  {classicFile(strings.Replace(classicOutput, "OUTPUT", " OUTPUT ", 1)), "unknown section"},
	"parser in the main file":   {classicFile(classicOutput + "[PARSER]\n    Name p\n    Format json\n"), "Parsers_File"},
	"section without a name":    {classicFile(classicOutput + "[FILTER]\n    Match *\n"), "no Name"},
	"group":                     {classicFile(classicOutput + "    [group] \n        any thing\n"), ""},
	"group without a space":     {classicFile(classicOutput + "    [group]\n"), "[group]"},
	"command without a space":   {classicFile("@INCLUDE\n" + classicOutput), "a space and its argument"},
	"misspelt command":          {classicFile("@INCLDE a.conf\n" + classicOutput), "unknown command"},
	"name from a variable":      {classicFile("@SET p=sluice\n" + strings.Replace(classicOutput, "sluice", "${p}", 1)), ""},
	"value of spaces":           {classicFile(classicOutput + "    Id   \n"), "a space and a value"},
	"stray CR at the end":       {classicFile(classicOutput + "\r"), "ends in CR alone"},
	"repeated key":              {classicFile(classicOutput + "    Path other\n"), "more than once"},
	"misspelt key":              {classicFile(classicOutput + "    Quota_Fiel q.yaml\n"), `did you mean "quota_file"`},
	"Routes":                    {classicFile(classicOutput + "    Routes [{}]\n"), "never reaches sluice"},
	"Processors":                {classicFile(classicOutput + "    Processors [{type: parse_json, field: log}]\n"), ""},
	"tls off":                   {classicFile(classicOutput + "    tls off\n"), ""},
	"tls on":                    {classicFile(classicOutput + "    tls on\n"), "TLS keys"},
	"net key":                   {classicFile(classicOutput + "    net.keepalive off\n"), ""},
	"misspelt net key":          {classicFile(classicOutput + "    net.keepalve off\n"), `did you mean "net.keepalive"`},
	"bad log level":             {classicFile(classicOutput + "    Log_Level verbose\n"), "takes only"},
	"bad size":                  {classicFile(classicOutput + "    storage.total_limit_size 2GiB\n"), "takes only"},
	"bad flush":                 {classicFile("[SERVICE]\n    Flush 0\n" + classicOutput), "above 0"},
	"bad storage.sync":          {classicFile("[SERVICE]\n    storage.sync always\n" + classicOutput), "takes only"},
	"include":                   {files{"main.conf": "@INCLUDE parts/*\n", "parts/a": classicOutput, "parts/.a.swp": "\x01"}, ""},
	"include of no match":       {classicFile(classicOutput + "@INCLUDE parts/*.conf\n"), "no file matches"},
	"include after two spaces":  {files{"main.conf": "@INCLUDE  a.conf\n", "a.conf": classicOutput}, "spaces around"},
	"include of itself":         {classicFile(classicOutput + "@INCLUDE *.conf\n"), "included twice"},
	"include of YAML":           {files{"main.conf": "@INCLUDE a.yaml\n", "a.yaml": yamlOutput}, "a key must be indented"},
	"input":                     {classicFile("[INPUT]\n    Name mongo_tail\n    URL mongodb://127.0.0.1:1/a\n    Collection c\n    batch-size 5\n"), ""},
	"misspelt key of the input": {classicFile("[INPUT]\n    Name mongo_tail\n    URL mongodb://127.0.0.1:1/a\n    Collection c\n    Batch_Sise 5\n"), "unknown key"},

	"YAML":                         {yamlFile(yamlOutput), ""},
	"YAML with CR":                 {yamlFile(strings.ReplaceAll(yamlOutput, "\n", "\r")), ""},
	"YAML in UTF-16":               {yamlFile(inUTF16(yamlOutput)), ""},
	"YAML as JSON":                 {yamlFile(`{"pipeline": {"outputs": [{"name": "sluice", "match": "app", "type": "file", "path": "out"}]}}`), ""},
	"two documents":                {yamlFile("---\nservice: {flush: 0.05}\n---\n" + yamlOutput), ""},
	"empty last document":          {yamlFile(yamlOutput + "---\n"), "main.yaml:7: Fluent Bit will not start: nothing follows"},
	"anchor":                       {yamlFile(yamlOutput + "      id: &a b\n"), ""},
	"alias":                        {yamlFile(yamlOutput + "      id: &a b\n      alias: *a\n"), "aliases"},
	"unknown top-level value":      {yamlFile(yamlOutput + "version: 1\n"), "unknown key"},
	"unknown top-level map":        {yamlFile(yamlOutput + "notes: {a: b}\n"), ""},
	"unknown key in pipeline":      {yamlFile(yamlOutput + "  filter: []\n"), `did you mean "filters"`},
	"empty filters":                {yamlFile(yamlOutput + "  filters:\n"), "it is nothing"},
	"empty service":                {yamlFile("service:\n" + yamlOutput), "it is nothing"},
	"service twice":                {yamlFile("service: {flush: 0.05}\nservice: {grace: 1}\n" + yamlOutput), "given twice"},
	"list in service":              {yamlFile("service: {parsers_file: [a, b]}\n" + yamlOutput), "only text"},
	"outputs as a map":             {yamlFile(strings.Replace(yamlOutput, "- name", "  name", 1)), "to be a list"},
	"nested map":                   {yamlFile(yamlOutput + "      throttle: {warning_delay: 1s}\n"), "only text"},
	"YAML value of spaces":         {yamlFile(yamlOutput + "      id: ' '\n"), "only white space"},
	"list of one":                  {yamlFile(yamlOutput + "      id: [a]\n"), ""},
	"empty list":                   {yamlFile(yamlOutput + "      id: []\n"), "only text"},
	"camel case":                   {yamlFile(yamlOutput + "      flushTimeout: 1s\n"), ""},
	"routes as a list":             {yamlFile(yamlOutput + "      routes: [{tag: a}]\n"), "never reaches sluice"},
	"processors as a list":         {yamlFile(yamlOutput + "      processors: [{type: drop}]\n"), "only text"},
	"variables as a list":          {yamlFile("env:\n  - {name: a, value: b}\n  - c: d\n" + yamlOutput + "      id: ${a}${c}\n"), ""},
	"variable from a lost file":    {yamlFile("env: {a: 'file://absent'}\n" + yamlOutput), "no such file"},
	"YAML include":                 {files{"main.yaml": "includes: [d/a.yaml]\n", "d/a.yaml": "includes: [b.yaml]\n", "d/b.yaml": yamlOutput}, ""},
	"YAML include from the main":   {files{"main.yaml": "includes: [d/a.yaml]\n", "d/a.yaml": "includes: [b.yaml]\n", "b.yaml": yamlOutput}, "does not exist"},
	"YAML include of no match":     {yamlFile("includes: ['*.yml']\n" + yamlOutput), ""},
	"absolute include of no match": {yamlFile("includes: ['/absent/*.yml']\n" + yamlOutput), "no file matches"},
	"YAML include of classic":      {files{"main.yaml": "includes: [a.conf]\n", "a.conf": classicOutput}, "only YAML"},
	"includes as one value":        {files{"main.yaml": "includes: a.yaml\n", "a.yaml": yamlOutput}, "to be a list"},
}

// toMutate are valid configurations that use most of each format. No edit can make them reach the
// network or write outside their folder.
var toMutate = []files{
	{"main.conf": `# An agent.
@SET team=shop
[SERVICE]
    Flush     0.05
    Log_Level info

[OUTPUT]
    Name          sluice
    Match         app
    # The first.
    Id            ${team}-logs
    Workers       1
    Type          file
    Path          out
    Route.1       {tag: a}
    Flush_Timeout 2s
@INCLUDE part*.conf
`, "part1.conf": classicOutput + "    Id second\n"},
	{"main.yaml": `---
env:
  team: shop
includes:
  - part.yaml
service:
  flush: 0.05
  log_level: info
pipeline:
  filters: []
  outputs:
    # The first.
    - name: sluice
      match: "app"
      id: ${team}-logs
      config: |
        outputs:
          - {type: file, path: out}
    - {name: sluice, match: app, id: third, type: file, path: out, flushTimeout: 2s}
`, "part.yaml": yamlOutput + "      id: second\n"},
}
