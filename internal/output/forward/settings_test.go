package forward

import (
	"strings"
	"testing"
)

func TestBadSettingsAreLoadErrors(t *testing.T) {
	const one = "servers: [a:1], "
	for settings, want := range map[string]string{
		"":                                 "servers: is required",
		"servers: []":                      "servers: is required",
		"servers: ['a:0']":                 "not an address",
		"servers: ['a:http']":              "not an address",
		"servers: ['tcp://a:1']":           "not an address",
		"servers: [':1']":                  "not an address",
		"servers: ['ann:s3cret@a:1']":      "use username and password",
		"servers: [{port: 1}]":             "host: is required",
		"servers: [{host: 'a:1'}]":         "the port goes in port",
		"servers: [{host: ''}]":            "host",
		"servers: [{host: a, weight: -1}]": "weight",
		"servers: [{host: a, weight: 0}]":  "every weight is 0",
		"servers: [{name: n, host: a}, {name: n, host: b, standby: true}]": "names two addresses",
		"servers: ['unix://run/back.sock']":                                "needs three slashes",
		"servers: ['unix:/run/back.sock']":                                 "needs three slashes",
		"servers: [/run/back.sock]":                                        "as unix:///run/back.sock",
		"servers: ['unix:///" + strings.Repeat("a", 107) + "']":            "at most 107 bytes",
		"servers: ['unix:///a', 'UNIX:///b/../a']":                         "listed twice",
		"servers: [{host: 'unix:///a', port: 1}]":                          "no meaning for a Unix socket",
		"servers: ['unix:///a'], heartbeat_type: udp":                      "cannot reach a Unix socket",
		"servers: [a, 'A:24224']":                                          "listed twice",
		one + "hash_key_slice: 1":                                          "not a range",
		one + "hash_key_slice: 0...2":                                      "not a range",
		one + "hash_key_slice: a..b":                                       "not a range",
		one + "hash_key_slice: '0..'":                                      "not a range",
		one + "hash_key_slice: 0..1, hash_key: a":                          "cannot be used with hash_key",
		one + "password: s3cret":                                           "needs username",
		one + "max_message_size: 100":                                      "max_message_size",
		one + "compress: lz4":                                              "gzip",
		one + "ssl_ca_cert: /no/such/file":                                 "no such file",
		one + "hash_key_slice: '..1'":                                      "not a range",
		one + "hash_key_slice: '0,1'":                                      "not a range",
		one + "buffer_queue_limit: 64":                                     "queue_limit",
		one + "num_threads: 4":                                             "remove it",
		one + "hard_timeout: 60":                                           "use connect_timeout",
		one + "tls_client_private_key_passphrase: s3cret":                  "use ssl_key_pass_phrase",
		"discovery: {}":                                                    "exactly one of",
		"discovery: {dns: a, srv: b}":                                      "exactly one of",
		"discovery: {dns: 'a:b'}":                                          "not an address",
		"discovery: {srv: 'a:1'}":                                          "a name alone",
	} {
		if _, err := load(t, settings); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") || strings.Contains(err.Error(), "\n") {
			t.Errorf("{%s}: got %v, want one error with %q", settings, err, want)
		}
	}
}

func TestAServersCredentialsOverrideTheOutputs(t *testing.T) {
	r := build(t, "shared_key: k, username: u, password: p, servers: [a, {host: b, shared_key: own, username: bob}]")
	first, second := r.peerList.Load().peers[0].endpoint.Credentials, r.peerList.Load().peers[1].endpoint.Credentials
	if first.SharedKey != "k" || first.Username != "u" || second.SharedKey != "own" || second.Username != "bob" || second.Password != "p" {
		t.Errorf("got %v and %v", first, second)
	}
}
