package hostcheck

import (
	"regexp"
	"slices"
	"strings"

	"sluice/internal/config"
	"sluice/internal/fluentbit/hostconf"
)

// The keys that Fluent Bit 5.1.1 takes for itself.
var (
	hostOutputKeys = strings.Fields(`name alias log_level log_suppress_interval ipv6
		match match_regex retry_limit workers storage.total_limit_size
		net.dns.mode net.dns.resolver net.dns.prefer_ipv4 net.dns.prefer_ipv6 net.source_address
		net.keepalive net.keepalive_idle_timeout net.keepalive_max_recycle net.max_worker_connections
		net.tcp_keepalive net.tcp_keepalive_time net.tcp_keepalive_interval net.tcp_keepalive_probes
		net.io_timeout net.connect_timeout net.connect_timeout_log_error net.proxy_env_ignore`)
	hostInputKeys = strings.Fields(`name alias log_level log_suppress_interval ipv6
		tag routable routes mem_buf_limit storage.type storage.pause_on_chunks_overlimit
		threaded thread.ring_buffer.capacity thread.ring_buffer.window
		rate_window rate_gate rate_gate.max_bytes rate_gate.max_records rate_gate.backpressure rate_gate.resume_ratio
		net.share_port net.backlog net.io_timeout net.accept_timeout net.accept_timeout_log_error net.keepalive`)
)

// hostValues has the values that Fluent Bit takes for those of its keys where it refuses some.
var hostValues = map[string]struct{ pattern, advice string }{
	"log_level":                {`off|error|warn|warning|info|debug|trace`, "off, error, warn, info, debug or trace"},
	"flush":                    {`\+?0*(\.0*)?[1-9].*`, "a number of seconds above 0"},
	"storage.type":             {`memory|memrb|filesystem`, "memory, memrb or filesystem"},
	"storage.sync":             {`normal|full`, "normal or full"},
	"storage.total_limit_size": {`off|no|false|[\d. ]*\d([kmg]b?)?`, "a size such as 500M or 2GB"},
	"mem_buf_limit":            {`false|[\d. ]*\d([kmg]b?)?`, "a size such as 500M or 2GB"},
}

// checkHostKey looks at one of Fluent Bit's own keys.
func (s section) checkHostKey(key hostconf.Key) {
	value := s.file.ExpandQuietly(key)
	valid, checked := hostValues[key.Name]
	switch {
	case value == "" && key.Name != "retry_limit":
		s.hostWillFail(key, "is empty, or a variable that is not set; give it a value or remove it")
	case checked && !regexp.MustCompile(`(?i)^(`+valid.pattern+`)$`).MatchString(value):
		s.hostWillFail(key, "Fluent Bit takes only "+valid.advice)
	}
}

// hostWillFail reports a key that is an error to Fluent Bit and of no concern to the other commands.
func (s section) hostWillFail(key hostconf.Key, message string) {
	s.report.Add(config.Finding{Origin: key.Origin, Setting: key.Name, Message: message, Warning: true, HostOnly: true})
}

func (s section) checkService() {
	for _, key := range s.Keys {
		switch {
		case slices.Contains([]string{"flush", "log_level", "storage.sync"}, key.Name):
			s.checkHostKey(key)
		case !key.Nested && (key.Name == "telemetry" || strings.HasPrefix(key.Name, "telemetry.")):
			s.hostWillFail(key, "Fluent Bit takes it only as a nested telemetry block, in YAML")
		}
	}
	if on, _ := config.ParseBool(s.text("daemon")); on {
		key, _ := s.Find("daemon")
		s.errorAt(key.Origin, "a Go plugin does not survive the fork of Daemon On; set Daemon Off")
	}
}

func isOff(value string) bool {
	return slices.Contains([]string{"off", "false", "no"}, strings.ToLower(value))
}
