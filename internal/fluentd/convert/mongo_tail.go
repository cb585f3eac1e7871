package convert

import (
	"cmp"
	"slices"
	"strings"

	"sluice/internal/config"
	"sluice/internal/fluentd"
	"sluice/internal/input/mongotail"
)

// mongoTail writes the [INPUT] section for a mongo_tail source.
func (c *converter) mongoTail(b *block) {
	keys := mapping("Name", "mongo_tail")
	if b.has("url") {
		b.copyAs(keys, "url", "URL")
		b.noteKeys("left out, since the plugin ignores that beside url", "host", "port")
	} else {
		put(keys, "Nodes", text(cmp.Or(b.text("host"), "localhost")+":"+cmp.Or(b.text("port"), "27017")))
	}
	for _, key := range []string{
		"Database", "Collection", "Tag", "User", "Password", "Auth_Source", "Auth_Mech", "Wait_Time", "Batch_Size", "Time_Key",
		"Id_Store_File", "Id_Store_Collection",
	} {
		b.copyAs(keys, strings.ToLower(key), key)
	}
	if items := b.list("object_id_keys"); items != nil {
		put(keys, "Object_Id_Keys", text(strings.Join(items, ", ")))
	}
	if b.has("tag_key") {
		b.errorf(b.Param("tag_key").Origin, "tag_key: the input has one tag; Fluent Bit's rewrite_tag filter can take it from a field")
		b.asked["tag_key"] = true
	}
	b.noteKeys("left out, since it has no effect in the plugin", "ssl", "time_format")
	b.noteKeys("sluice follows Fluent Bit's Log_Level", "mongo_log_level")
	b.asked["@label"] = true
	b.close()
	var lines []string
	for _, node := range keys.Content {
		lines = append(lines, node.Value)
	}
	c.fluentBit = append(c.fluentBit, fluentBitSection("INPUT", lines...))
	c.notef(b.Origin, "mongo_tail: add the [INPUT] at the top of the pipeline file to Fluent Bit, and load in_mongo_tail.so; without a saved position it starts at the end")
	c.verifyMongoTail(b, lines)
}

func (c *converter) verifyMongoTail(b *block, lines []string) {
	if slices.ContainsFunc(lines, fluentd.HasVariable) {
		return
	}
	var report config.Report
	mongotail.Check(mongotail.FromKeys(&report, b.Origin, func(name string) (string, config.Origin, bool) {
		for pair := range slices.Chunk(lines, 2) {
			if strings.EqualFold(pair[0], name) {
				return pair[1], b.Origin, true
			}
		}
		return "", config.Origin{}, false
	}))
	for _, finding := range report.Findings() {
		if !finding.Warning {
			c.errorf(b.Origin, "sluice refuses the [INPUT]: %s: %s", finding.Setting, finding.Message)
		}
	}
}
