package convert

import (
	"cmp"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"sluice/internal/fluentd"
)

var sslKeys = []string{"ssl", "ssl_verify", "ssl_ca_cert", "ssl_cert", "ssl_key", "ssl_key_pass_phrase"}

// mongo converts mongo and mongo_replset.
func (c *converter) mongo(b *block, settings *yaml.Node) {
	c.mongoConnection(b, settings)
	c.mongoNames(b, settings)
	// The plugin asks only whether the key is there, as with tag_mapped.
	if b.has("capped") {
		b.get("capped")
		put(settings, "capped", boolean(true))
		b.copy(settings, "capped_size", "capped_max")
	}
	b.noteKeys("no effect without capped", "capped_size", "capped_max")
	if b.text("expire_after") != "0" {
		b.copy(settings, "expire_after")
	}
	c.mongoInject(b, settings)
	for _, key := range []string{"date_keys", "object_id_keys"} {
		if fields := b.fields(key); fields != nil {
			put(settings, key, c.from(b.Param(key).Origin, texts(paths(fields)...)))
		}
	}
	b.copy(settings, "replace_dot_in_key_with", "replace_dollar_in_key_with")
	b.copyFlags(settings, "ignore_invalid_record")
	b.copy(settings, "exclude_broken_fields")
	c.notef(b.Origin, "a record's own _id, time and tag are kept under other names, where the plugin loses records or values; id_key: _id uses the _id")
	b.noteKeys("date_keys reads digits in text anyway", "parse_string_number_date")
	b.noteKeys("records wait in the queue, and one that is refused holds up no other", "num_retries", "ordered")
	b.noteKeys("sluice follows Fluent Bit's Log_Level", "mongo_log_level")
	b.noteKeys("inserts are split to the server's limits", "mongodb_smaller_bson_limit", "disable_collection_check")
}

func (c *converter) mongoConnection(b *block, settings *yaml.Node) {
	if b.has("connection_string") {
		b.copyOr(settings, "connection_string", "mongodb://"+unknownHost+"/logs")
		ignored := []string{"host", "port", "nodes", "database", "replica_set", "read", "write_concern", "journaled"}
		b.noteKeys("left out, since the plugin ignores that beside connection_string", append(ignored, sslKeys...)...)
	} else {
		c.mongoAddress(b, settings)
	}
	b.copy(settings, "user", "password", "auth_source", "auth_mech")
	if valueOf(settings, "write_concern") == nil {
		c.notef(b.Origin, "writes wait for a majority and the journal, unless the address says otherwise; the plugin's default loses records in a failover")
	}
}

func (c *converter) mongoAddress(b *block, settings *yaml.Node) {
	if nodes := b.list("nodes"); nodes != nil {
		put(settings, "nodes", c.from(b.Param("nodes").Origin, commaList(nodes)))
		b.noteKeys("left out, since the plugin ignores that beside nodes", "host", "port")
	} else if b.has("nodes") {
		put(settings, "host", text(unknownHost))
	} else {
		b.copyHost(settings, "localhost")
		b.copy(settings, "port")
	}
	b.copy(settings, "replica_set", "read", "write_concern")
	b.copyFlags(settings, "journaled")
	ssl := b.get("ssl")
	if !b.has("ssl") || ssl != nil && !fluentd.HasVariable(ssl.Text) && !fluentd.Bool(ssl.Text) {
		b.noteKeys("no effect without ssl", sslKeys...)
		return
	}
	b.copyFlags(settings, "ssl", "ssl_verify")
	if valueOf(settings, "ssl") == nil {
		put(settings, "ssl", boolean(true))
	}
	for _, key := range []string{"ssl_ca_cert", "ssl_cert", "ssl_key"} {
		b.copyFile(settings, key, key)
	}
	b.copy(settings, "ssl_key_pass_phrase")
	if !b.has("ssl_verify") {
		c.notef(b.Param("ssl").Origin, "ssl_verify is on, unlike the plugin's default, which gives the records to any server")
	}
}

var (
	chunkPlaceholder = regexp.MustCompile(`\$\{[^}]*\}`)
	tagPlaceholder   = regexp.MustCompile(`^tag(?:\[-?\d+\])?$`)
	namePiece        = regexp.MustCompile(`\$\{[^}]*\}|[$%]`)
)

// mongoNames writes database and collection. Fluentd fills in only what the buffer's chunk keys name.
func (c *converter) mongoNames(b *block, settings *yaml.Node) {
	var chunkKeys []string
	zone := "Local"
	for _, buffer := range b.sections("buffer") {
		chunkKeys, _ = fluentd.List(buffer.Arg.Text)
		zone = cmp.Or(buffer.text("timekey_zone"), zone)
		if buffer.flag("timekey_use_utc", false) {
			zone = "UTC"
		}
		buffer.skipRest()
	}
	hasDates := false
	for _, key := range []string{"database", "collection"} {
		if b.asked[key] || b.get(key) == nil {
			continue
		}
		param := b.Param(key)
		template := namePiece.ReplaceAllStringFunc(param.Text, func(piece string) string {
			if piece == "%" && slices.Contains(chunkKeys, "time") {
				hasDates = true
				return piece
			}
			return b.namePiece(param, piece, chunkKeys)
		})
		put(settings, key, c.from(param.Origin, text(template)))
	}
	if b.has("tag_mapped") {
		b.get("tag_mapped")
		put(settings, "tag_mapped", boolean(true))
	}
	b.copy(settings, "remove_tag_prefix")
	if hasDates {
		put(settings, "time_zone", text(zone))
		c.notef(b.Origin, "dates in names are those of each record, not of the start of its timekey")
	}
}

func (b *block) namePiece(param *fluentd.Param, piece string, chunkKeys []string) string {
	if len(piece) == 1 {
		return piece + piece
	}
	name := piece[2 : len(piece)-1]
	if tagPlaceholder.MatchString(name) {
		return piece
	}
	keys, ok := fluentd.Keys(name)
	if !ok || !slices.Contains(chunkKeys, name) {
		b.errorf(param.Origin, "%s: a placeholder is neither the tag nor a field among the chunk keys", param.Key)
		return "unknown"
	}
	return "%{" + field(keys).path() + "}"
}

// mongoInject writes where the time and the tag are stored.
func (c *converter) mongoInject(b *block, settings *yaml.Node) {
	const formatAdvice = "the time is stored as a date"
	formatKeys := []string{"time_format", "time_type", "time_as_epoch", "utc", "localtime", "timezone"}
	var timeKey, tagKey string
	injects := b.sections("inject")
	for _, inject := range injects {
		timeKey = inject.text("time_key")
		tagKey = inject.text("tag_key")
		inject.noteKeys(formatAdvice, formatKeys...)
		b.noteKeys("no effect beside <inject>", "include_time_key", "time_key", "include_tag_key", "tag_key")
	}
	if injects == nil {
		timeKey = b.text("time_key")
		tagKey = b.text("tag_key")
		if timeKey != "" && timeKey != "time" && !b.has("include_time_key") {
			c.notef(b.Param("time_key").Origin, "time_key: left out, since the plugin ignores it without include_time_key")
			timeKey = ""
		}
		if b.flag("include_time_key", true) {
			timeKey = cmp.Or(timeKey, "time")
		}
		if b.flag("include_tag_key", false) {
			tagKey = cmp.Or(tagKey, "tag")
		}
	}
	b.noteKeys(formatAdvice, formatKeys...)
	if timeKey == "" {
		put(settings, "include_time_key", boolean(false))
	} else if timeKey != "time" {
		put(settings, "time_key", text(timeKey))
	}
	if tagKey != "" {
		put(settings, "tag_key", text(tagKey))
	}
}
