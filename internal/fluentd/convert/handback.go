package convert

import (
	"cmp"
	"fmt"
	"strings"
)

// fluentBitOutputs has the output that takes the place of each plugin.
var fluentBitOutputs = map[string]string{
	"elasticsearch": "es", "elasticsearch_dynamic": "es", "elasticsearch_data_stream": "es", "aws-elasticsearch-service": "es",
	"opensearch": "opensearch", "opensearch_data_stream": "opensearch", "loki": "loki", "s3": "s3", "file": "file", "http": "http",
	"kafka": "kafka", "kafka2": "kafka", "kafka_buffered": "kafka", "rdkafka": "kafka", "rdkafka2": "kafka",
	"splunk_hec": "splunk", "datadog": "datadog", "newrelic": "nrlogs", "logdna": "logdna", "gelf": "gelf", "influxdb": "influxdb",
	"cloudwatch_logs": "cloudwatch_logs", "kinesis_streams": "kinesis_streams", "kinesis_firehose": "kinesis_firehose",
	"google_cloud": "stackdriver", "bigquery_insert": "bigquery", "azure-storage-append-blob": "azure_blob", "azure-loganalytics": "azure",
	"remote_syslog": "syslog", "syslog_rfc5424": "syslog", "nats": "nats", "opentelemetry": "opentelemetry", "tdlog": "td",
}

const (
	handBackSocket = "/var/lib/sluice/back.sock"
	// handBackPrefix starts the tag of every record that is handed back, so that one expression keeps them from sluice.
	handBackPrefix = "back."
)

// handOver gives the records of a plugin that sluice lacks back to Fluent Bit. Those of a plugin that Fluent Bit
// lacks too go the same way, so that the route is there to be finished.
func (c *converter) handOver(b *block) *output {
	if c.handBack == nil {
		c.addHandBack(b)
	}
	plugin := b.plugin()
	o := &output{name: c.outputNames.take(cmp.Or(b.id(), plugin))}
	o.tagPrefix = handBackPrefix + o.name + "."
	replacement := fluentBitOutputs[plugin]
	if replacement == "" {
		if !b.isRefused() {
			b.errorf(b.Origin, "the output %s has no counterpart", cmp.Or(plugin, "without a type"))
		}
		b.errorf(b.Origin, "its records are handed back as %s*, and are lost unless a Fluent Bit [OUTPUT] matches that", o.tagPrefix)
		b.skipRest()
		return o
	}
	for _, secondary := range b.sections("secondary") {
		secondary.errorf(secondary.Origin, "the <secondary> is left out: Fluent Bit's outputs have none")
	}
	b.noteKeys(handBackBufferAdvice, bufferKeys...)
	for _, buffer := range b.sections("buffer") {
		c.notef(buffer.Origin, "<buffer>: %s", handBackBufferAdvice)
	}
	advice := ""
	if names := settingNames(b); names != nil {
		advice = ", and carry over " + strings.Join(names, ", ")
	}
	b.skipRest()
	c.notef(b.Origin, "%s: records are handed back; add an [OUTPUT] with Name %s and Match %s* to Fluent Bit%s", plugin, replacement, o.tagPrefix, advice)
	c.fluentBit = append(c.fluentBit, fluentBitSection("OUTPUT", "Name", replacement, "Match", o.tagPrefix+"*", "Retry_Limit", "no_limits")+
		fmt.Sprintf("\n    # And the settings of %s.", b.Origin))
	return o
}

const handBackBufferAdvice = "set storage.path and Flush in Fluent Bit's [SERVICE], and Retry_Limit and storage.total_limit_size in the [OUTPUT]"

func (c *converter) addHandBack(first *block) {
	c.handBack = c.newOutput("fluent_bit", "forward")
	put(c.handBack.settings, "servers", texts("unix://"+handBackSocket))
	c.fluentBit = append(c.fluentBit, fluentBitSection("INPUT", "Name", "forward", "Unix_Path", handBackSocket, "Unix_Perm", "0600", "storage.type", "filesystem"))
	c.notef(first.Origin, `the hand-back needs the [INPUT] at the top of the pipeline file, and a folder for its socket. Keep its records from sluice and from filters: `+
		`narrow their Match, or write Match_Regex ^(?!back\.).*`)
}

// fluentBitSection writes a section of the classic format.
func fluentBitSection(kind string, keysAndValues ...string) string {
	width := 0
	for i := 0; i < len(keysAndValues); i += 2 {
		width = max(width, len(keysAndValues[i]))
	}
	section := "[" + kind + "]"
	for i := 0; i < len(keysAndValues); i += 2 {
		section += fmt.Sprintf("\n    %-*s %s", width, keysAndValues[i], strings.ReplaceAll(keysAndValues[i+1], "\n", " "))
	}
	return section
}
