package forward

// RetiredKeys implements config.HasRetiredKeys, for fluent-plugin-hash-forward and the Fluentd output
// that it extends.
func (*Settings) RetiredKeys() map[string]string {
	const (
		inServers  = "list the peers in servers, like [agg-0:24224, agg-1:24224]"
		noPhi      = "remove it: a failed connection, heartbeat or ack marks a peer down"
		noStartUp  = "remove it: sluice always starts, even with its peers down"
		negotiated = "remove it: ssl: true negotiates TLS 1.2 or later"
		inQueue    = "remove it: records wait in this output's queue, which queue_limit and state_dir set up"
		retried    = "remove it: records are retried until they are delivered, or secondary takes them"
		automatic  = "remove it: each peer is written to as soon as it has records, beside the others"
		inFiles    = "keep certificates in files, and use ssl_ca_cert"
		ackReading = "remove it: acks are read as they come"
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
		"read_interval_msec":               ackReading,
		"read_length":                      ackReading,

		"buffer":                      inQueue,
		"buffer_type":                 inQueue,
		"buffer_path":                 inQueue,
		"buffer_queue_limit":          inQueue,
		"flush_at_shutdown":           inQueue,
		"buffer_chunk_limit":          "use max_message_size",
		"buffer_queue_full_action":    "use when_full",
		"disable_retry_limit":         retried,
		"retry_wait":                  retried,
		"max_retry_wait":              retried,
		"num_threads":                 automatic,
		"try_flush_interval":          automatic,
		"queued_chunk_flush_interval": automatic,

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
		"tls_min_version":                   negotiated,
		"tls_max_version":                   negotiated,
		"tls_cert_thumbprint":               inFiles,
		"tls_cert_logical_store_name":       inFiles,
		"tls_cert_use_enterprise_store":     inFiles,
	}
}
