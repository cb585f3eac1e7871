package forward

// RetiredKeys implements config.Successor, for fluent-plugin-hash-forward and the Fluentd output
// that it extends.
func (*Settings) RetiredKeys() map[string]string {
	const (
		inServers  = "list the peers in servers, like [agg-0:24224, agg-1:24224]"
		noPhi      = "remove it: a failed connection, heartbeat or ack marks a peer down"
		noStartUp  = "remove it: sluice always starts, even with its peers down"
		negotiated = "remove it: ssl: true negotiates TLS 1.2 or later"
	)
	return map[string]string{
		"host":                             inServers,
		"port":                             inServers,
		"server":                           inServers,
		"service_discovery":                "use discovery",
		"security":                         "write shared_key and self_hostname beside servers",
		"flush_interval":                   "set Flush in Fluent Bit's [SERVICE] section",
		"hard_timeout":                     "use connect_timeout, send_timeout and ack_response_timeout",
		"phi_threshold":                    noPhi,
		"phi_failure_detector":             noPhi,
		"keepalive_timeout":                "use keepalive_time",
		"expire_dns_cache":                 "remove it: a host is resolved for each new connection, and keepalive_time sets how often that is",
		"dns_round_robin":                  `use discovery: {dns: "name:port"}, which makes each address a peer`,
		"extend_internal_protocol":         "remove it: messages always carry their options",
		"ignore_network_errors_at_startup": noStartUp,
		"verify_connection_at_startup":     noStartUp,

		"transport":                         "for TLS use ssl: true",
		"tls_insecure_mode":                 "use ssl_verify: false",
		"tls_verify_hostname":               "use ssl_verify, which covers the host name",
		"tls_allow_self_signed_cert":        "name that certificate in ssl_ca_cert",
		"tls_cert_path":                     "use ssl_ca_cert",
		"tls_ca_cert_path":                  "use ssl_ca_cert",
		"tls_client_cert_path":              "use ssl_cert",
		"tls_client_private_key_path":       "use ssl_key",
		"tls_client_private_key_passphrase": "use ssl_key_pass_phrase",
		"tls_version":                       negotiated,
		"tls_ciphers":                       negotiated,
	}
}
