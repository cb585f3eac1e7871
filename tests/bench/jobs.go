package main

import (
	"fmt"
	"net"
	"strings"
)

// work is what a job does to each record besides routing it.
type work int

const (
	routeOnly work = iota
	enrich
	parseJSON
)

// job is one workload, which each contender sets up in its own way.
type job struct {
	name    string
	work    work
	shape   shape
	workers int
	scale   int // multiplies the routes, quotas and peers
	longer  int // multiplies the records
	// native says whether Fluent Bit's own filters run it too.
	native bool
	// onDisk gives Fluent Bit filesystem storage, and with that sluice its state folder.
	onDisk bool
	// handBack has sluice give its records back to Fluent Bit, whose own output sends them on.
	handBack bool
	// node is set for a job that reads container logs, and nil for one that is sent Forward messages.
	node *node
	// toFile has the records written to a file as JSON.
	toFile bool
	// collection is set for a job that stores its records in MongoDB, and mongoURI once the server runs.
	collection, mongoURI string
}

func jobs() []job {
	return append([]job{
		{name: "route", workers: 1, scale: 1, longer: 1, native: true},
		{name: "route-on-disk", workers: 1, scale: 1, longer: 1, native: true, onDisk: true},
		{name: "hand-back", workers: 1, scale: 1, longer: 1, native: true, handBack: true},
		{name: "enrich", work: enrich, workers: 1, scale: 1, longer: 1, native: true},
		{name: "interleaved", shape: shape{interleaved: true}, workers: 1, scale: 1, longer: 1, native: true},
		{name: "json", work: parseJSON, shape: shape{json: true}, workers: 1, scale: 1, longer: 1, native: true},
		{name: "file", workers: 1, scale: 1, longer: 1, native: true, toFile: true},
		{name: "route-two-workers", workers: 2, scale: 1, longer: 1},
		{name: "enrich-two-workers", work: enrich, workers: 2, scale: 1, longer: 1},
		{name: "ten-times-the-setup", workers: 1, scale: 10, longer: 1},
		{name: "ten-times-the-records", workers: 1, scale: 1, longer: 10},
		{name: "ten-times-the-tags", shape: shape{moreTags: true}, workers: 1, scale: 1, longer: 1, native: true},
		{name: "ten-times-the-keys", shape: shape{moreKeys: true}, workers: 1, scale: 1, longer: 1, native: true},
		{name: "ten-times-the-bytes", shape: shape{moreBytes: true}, workers: 1, scale: 1, longer: 1, native: true},
	}, append(mongoJobs(), nodeJobs()...)...)
}

// proofs returns pieces of msgpack that only records which got the work hold.
func (j job) proofs() []string {
	return map[work][]string{enrich: {"\xa8response\xcc\xc8", "United States"}, parseJSON: {"\xa5level\xa4info"}}[j.work]
}

// setup is a contender's configuration for one run.
type setup struct {
	job
	peers    []net.Addr
	database string
}

// service returns the sections that all contenders share.
func (j job) service(inputPort int) string {
	storagePath := ""
	if j.onDisk {
		storagePath = "    storage.path storage\n"
	}
	return fmt.Sprintf(`[SERVICE]
    Flush        0.05
    Grace        1
    Log_Level    warn
    Parsers_File parsers.conf
%s[INPUT]
    Name   forward
    Listen 127.0.0.1
    Port   %d
    storage.type %s
`, storagePath, inputPort, j.storageType())
}

func (j job) storageType() string {
	if j.onDisk {
		return "filesystem"
	}
	return "memory"
}

const parsers = `[PARSER]
    Name        access
    Format      regex
    Regex       ^(?<clientip>[^ ]*) (?<ident>[^ ]*) (?<auth>[^ ]*) \[(?<timestamp>[^\]]*)\] "(?<verb>[^ ]+) (?<request>[^ ]*) HTTP/(?<httpversion>[^"]*)" (?<response>[^ ]*) (?<bytes>[^ ]*) "(?<referrer>[^"]*)" "(?<agent>[^"]*)"
    Time_Key    timestamp
    Time_Format %d/%b/%Y:%H:%M:%S %z
    Time_Keep   On
    Types       response:integer
[PARSER]
    Name   json
    Format json
`

func (setup) null() map[string]string {
	return map[string]string{"fluent-bit.conf": "[OUTPUT]\n    Name null\n    Match *\n    Workers 1\n"}
}

// native is the cheapest chain of C plugins found to do the job. One rewrite_tag rule serves all
// namespaces, and it does less than sluice: one throttle for all pods, and peers in turn, not by hash.
// Its emitter gets room enough never to pause the input, which would close the sender's connection.
func (s setup) native() map[string]string {
	const parser = "[FILTER]\n    Name parser\n    Match tenant.*\n    Key_Name log\n    Reserve_Data On\n    Preserve_Key On\n    Parser "
	filters := map[work]string{
		parseJSON: parser + "json\n",
		enrich: parser + fmt.Sprintf(`access
[FILTER]
    Name       geoip2
    Match      tenant.*
    Database   %s
    Lookup_Key clientip
    Record     country clientip %%{country.names.en}
    Record     code    clientip %%{country.iso_code}
    Record     city    clientip %%{city.names.en}
    Log_Level  error
`, s.database),
	}[s.work]
	service := ""
	if s.onDisk && s.node == nil {
		service = "[SERVICE]\n    storage.max_chunks_up 1024\n"
	}
	return map[string]string{"upstream.conf": s.upstream(), "fluent-bit.conf": service + fmt.Sprintf(`[FILTER]
    Name  rewrite_tag
    Match kube.*
    Rule  $kubernetes['namespace_name'] ^(team-[0-7])$ tenant.$1 false
    Emitter_Mem_Buf_Limit 8G
    Emitter_Storage.type  %s
[FILTER]
    Name     throttle
    Match    tenant.*
    Rate     100000000
    Window   5
    Interval 1s
`, s.storageType()) + filters + s.nativeOutput()}
}

func (s setup) upstream() string {
	upstream := "[UPSTREAM]\n    Name peers\n"
	for i, peer := range s.peers {
		upstream += fmt.Sprintf("[NODE]\n    Name peer-%d\n    Host 127.0.0.1\n    Port %d\n    Require_ack_response true\n", i, peer.(*net.TCPAddr).Port)
	}
	return upstream
}

func (s setup) nativeOutput() string {
	if s.toFile {
		return s.nativeFileOutput()
	}
	return fmt.Sprintf(`[OUTPUT]
    Name     forward
    Match    tenant.*
    Upstream upstream.conf
    Workers  %d
    Require_ack_response true
`, s.workers)
}

func (s setup) sluice() map[string]string {
	if s.collection != "" {
		return s.sluiceIntoMongo()
	}
	const limit = "group_by: [kubernetes.namespace_name, kubernetes.pod_name], bucket_size: 100000000, duration: 60s, action: drop"
	var text strings.Builder
	fmt.Fprintf(&text, "throttle:\n  default: {%s}\n  quotas:\n", limit)
	for i := 1; i < s.scale; i++ {
		fmt.Fprintf(&text, "    - {name: q%d, match_by: {kubernetes.namespace_name: team-%d}, %s}\n", i, i, limit)
	}
	text.WriteString(map[work]string{
		parseJSON: "processors: [{type: parse_json, field: log, merge: true}]\n",
		enrich: fmt.Sprintf(`processors:
  - {type: grok, field: log, pattern: "%%{COMBINEDAPACHELOG}"}
  - {type: date_parser, field: timestamp, pattern: "dd/MMM/yyyy:HH:mm:ss Z", destination: "@timestamp"}
  - {type: convert, field: response, to: int}
  - {type: geoip2, field: clientip, destination: geo, types: [country, city], database: %q}
`, s.database),
	}[s.work])
	text.WriteString("default_route: drop\nroutes:\n")
	for i := range namespaces * s.scale {
		fmt.Fprintf(&text, "  - {match: [{namespaces: [team-%d]}], tag: tenant.team-%d}\n", i, i)
	}
	if s.handBack {
		text.WriteString("outputs: [{type: forward, servers: ['unix://${PWD}/back.sock']}]\n")
		const sections = "[INPUT]\n    Name forward\n    Unix_Path back.sock\n[OUTPUT]\n    Name sluice\n    Match kube.*\n    Config_File sluice.yaml\n    Workers 1\n"
		return map[string]string{"sluice.yaml": text.String(), "upstream.conf": s.upstream(), "fluent-bit.conf": sections + s.nativeOutput()}
	}
	if s.toFile {
		text.WriteString("outputs: [{type: file, path: " + outputFile + "}]\n")
	} else {
		text.WriteString("outputs:\n  - type: forward\n    hash_key: [kubernetes.namespace_name]\n    servers:\n")
		for i, peer := range s.peers {
			fmt.Fprintf(&text, "      - {name: peer-%d, host: 127.0.0.1, port: %d}\n", i, peer.(*net.TCPAddr).Port)
		}
	}
	return map[string]string{
		"sluice.yaml":     text.String(),
		"fluent-bit.conf": fmt.Sprintf("[OUTPUT]\n    Name sluice\n    Match *\n    Config_File sluice.yaml\n    Workers %d\n", s.workers),
	}
}
