package convert

import (
	"cmp"
	"net"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/fluentd"
)

// forward converts forward and hash_forward.
func (c *converter) forward(b *block, settings *yaml.Node) {
	servers := c.servers(b, settings)
	if b.plugin() == "hash_forward" {
		put(settings, "hash", text("bytesum"))
		b.copy(settings, "hash_key_slice")
	} else if servers != 1 {
		c.notef(b.Origin, "each tag goes to one peer, where forward gives the peers turns; hash_key can spread one tag's records")
	}
	c.forwardTimes(b, settings)
	if b.text("compress") == "gzip" {
		b.copy(settings, "compress")
	}
	b.copyFlags(settings, "time_as_integer", "require_ack_response")
	if !b.has("require_ack_response") {
		c.notef(b.Origin, "require_ack_response is on, unlike Fluentd's default, with which a failing peer loses records")
	}
	for _, security := range b.sections("security") {
		security.copy(settings, "shared_key")
		if name := security.Param("self_hostname"); name != nil && name.Ruby {
			security.noteKeys("embedded Ruby is never run; sluice goes by the host's name", "self_hostname")
		} else {
			security.copy(settings, "self_hostname")
		}
	}
	c.forwardTLS(b, settings)
	b.noteKeys("acks and time-outs tell when a peer is down", "hard_timeout", "phi_threshold", "phi_failure_detector", "read_interval_msec", "read_length")
	b.noteKeys("a host is resolved for each new connection, and discovery.dns makes a peer of each address", "expire_dns_cache", "dns_round_robin")
	b.noteKeys("sluice starts while peers are down, and queues their records", "ignore_network_errors_at_startup", "verify_connection_at_startup")
}

func (c *converter) forwardTimes(b *block, settings *yaml.Node) {
	b.copyOr(settings, "send_timeout", "60s")
	b.copyOr(settings, "recover_wait", "10s")
	b.copy(settings, "connect_timeout", "heartbeat_interval")
	if b.has("require_ack_response") && b.plugin() == "forward" {
		b.copyOr(settings, "ack_response_timeout", "190s")
	} else {
		b.copy(settings, "ack_response_timeout")
	}
	b.copyFlags(settings, "keepalive")
	if !b.has("keepalive") {
		put(settings, "keepalive", boolean(false))
	}
	if b.plugin() == "forward" {
		b.copyAs(settings, "keepalive_timeout", "keepalive_time")
	} else {
		b.copy(settings, "keepalive_time")
	}
	switch heartbeat := b.text("heartbeat_type"); {
	case heartbeat == "" && b.plugin() == "hash_forward":
		c.notef(b.Origin, "heartbeat_type is tcp, since Fluent Bit does not answer hash_forward's udp; a Fluentd 0.12 peer needs time_as_integer")
	case heartbeat != "" && heartbeat != "transport":
		b.copy(settings, "heartbeat_type")
	}
}

// servers writes the peers, and returns how many are listed.
func (c *converter) servers(b *block, settings *yaml.Node) int {
	sections := b.sections("server")
	for _, discovery := range b.sections("service_discovery") {
		sections = append(sections, c.discovery(discovery, settings)...)
	}
	list := sequence()
	uses := map[string]int{}
	for _, section := range sections {
		uses[section.text("name")]++
	}
	for _, section := range sections {
		if section.isRefused() {
			section.reportRefusal()
			section.skipRest()
			continue
		}
		server := c.from(section.Origin, mapping())
		// Fluentd only logs a name, so it may repeat. sluice tells peers apart by it.
		if uses[section.text("name")] == 1 {
			section.copy(server, "name")
		}
		section.copyHost(server, "")
		section.copy(server, "port", "weight", "shared_key", "username", "password")
		section.copyFlags(server, "standby")
		list.Content = append(list.Content, server)
	}
	if b.has("host") {
		server := mapping()
		b.copyHost(server, "")
		b.copy(server, "port")
		list.Content = append(list.Content, server)
	}
	putFilled(settings, "servers", list)
	return len(list.Content)
}

// unknownHost stands for a host that could not be converted. No such name resolves, so its records wait.
const unknownHost = "not-converted.invalid"

func (b *block) copyHost(to *yaml.Node, byDefault string) {
	switch {
	case !b.has("host") && byDefault != "":
		put(to, "host", text(byDefault))
	case b.require("host") == nil:
		put(to, "host", text(unknownHost))
	default:
		b.copy(to, "host")
	}
}

// discovery converts a <service_discovery>, and returns the peers that it lists itself.
func (c *converter) discovery(b *block, settings *yaml.Node) []*block {
	found := c.from(b.Origin, mapping())
	switch plugin := b.plugin(); {
	case plugin == "static":
		return b.sections("service")
	case b.isRefused():
		b.reportRefusal()
		b.skipRest()
	case plugin != "srv" && plugin != "file" || valueOf(settings, "discovery") != nil:
		b.errorf(b.Origin, "an output has one <service_discovery> of the type srv or file")
		b.skipRest()
	case plugin == "file":
		b.copyFile(found, "path", "file")
	default:
		put(found, "srv", text("_"+cmp.Or(b.text("service"), "fluentd")+"._"+cmp.Or(b.text("proto"), "tcp")+"."+b.text("hostname")))
		b.copyOr(found, "interval", "60s")
		if host := b.text("dns_server_host"); host != "" {
			put(found, "resolver", text(net.JoinHostPort(host, "53")))
		}
		b.copy(settings, "shared_key", "username", "password")
	}
	putFilled(settings, "discovery", found)
	return nil
}

func (c *converter) forwardTLS(b *block, settings *yaml.Node) {
	transport := b.text("transport")
	if !b.has("transport") || transport == "tcp" {
		for _, param := range b.Params {
			if strings.HasPrefix(param.Key, "tls_") {
				b.noteKeys("no effect without transport tls", param.Key)
			}
		}
		return
	}
	if fluentd.HasVariable(transport) {
		b.errorf(b.Param("transport").Origin, "transport cannot come from a variable, and is taken as tls")
	}
	put(settings, "ssl", boolean(true))
	for _, key := range []string{"tls_cert_path", "tls_ca_cert_path"} {
		files := b.list(key)
		if len(files) > 1 || len(files) == 1 && valueOf(settings, "ssl_ca_cert") != nil {
			b.errorf(b.Param(key).Origin, "%s: join the authorities in one file, and name that in ssl_ca_cert", key)
		} else if len(files) == 1 {
			b.putFile(settings, "ssl_ca_cert", b.Param(key), files[0])
		}
	}
	b.copyFile(settings, "tls_client_cert_path", "ssl_cert")
	b.copyFile(settings, "tls_client_private_key_path", "ssl_key")
	b.copyAs(settings, "tls_client_private_key_passphrase", "ssl_key_pass_phrase")
	checksName := b.flag("tls_verify_hostname", true)
	switch {
	case b.flag("tls_insecure_mode", false):
		put(settings, "ssl_verify", boolean(false))
	case !checksName:
		b.errorf(b.Param("tls_verify_hostname").Origin, "tls_verify_hostname: sluice checks the name with the certificate; ssl_verify: false checks neither")
	default:
		c.notef(b.Param("transport").Origin, "a peer's certificate must name its host; Fluentd also goes by the server's name")
	}
	b.noteKeys("sluice uses TLS 1.2 or later with Go's ciphers, and trusts what is in ssl_ca_cert", "tls_version", "tls_ciphers", "tls_allow_self_signed_cert")
}
