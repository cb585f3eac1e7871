package forward

import (
	"cmp"
	"os"
	"slices"
	"time"

	"sluice/internal/config"
	"sluice/internal/network/ssl"
	"sluice/internal/output"
	"sluice/internal/output/forward/wire"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

// Settings configures a forward output.
type Settings struct {
	Servers   []Server   `key:"servers" doc:"The peers, each as host:port, unix:///path or a map."`
	Discovery *Discovery `key:"discovery" doc:"Where to find peers that come and go. They are added to servers."`

	HashKeySlice *Slice        `key:"hash_key_slice" doc:"The parts of the tag to hash, as min..max, inclusive and negative from the end. By default the whole tag is hashed."`
	HashKey      []record.Path `key:"hash_key" doc:"Fields to hash in place of the tag, record by record."`
	Hash         string        `key:"hash" default:"rendezvous" enum:"rendezvous,bytesum" doc:"How keys are placed on peers. bytesum is the placement of fluent-plugin-hash-forward."`

	HeartbeatType     string        `key:"heartbeat_type" default:"tcp" enum:"tcp,udp,none" doc:"How peers are watched between writes. Only Fluentd answers udp."`
	HeartbeatInterval time.Duration `key:"heartbeat_interval,positive" default:"1s" doc:"Time between heartbeats, and between tries of a peer that is down."`
	RecoverWait       time.Duration `key:"recover_wait" default:"5s" doc:"How long a failed peer is left out while others can take its keys."`

	Keepalive     bool          `key:"keepalive" default:"true" doc:"Keep connections open between writes."`
	KeepaliveTime time.Duration `key:"keepalive_time" doc:"Age at which a kept connection is replaced. By default it never is."`

	RequireAck     bool          `key:"require_ack_response" default:"true" doc:"Count a record as delivered only once the peer has acknowledged it."`
	AckTimeout     time.Duration `key:"ack_response_timeout,positive" default:"30s" doc:"How long to wait for a peer's next ack."`
	ConnectTimeout time.Duration `key:"connect_timeout,positive" default:"3s" doc:"Time allowed for a name look-up, the connection and its handshakes together."`
	SendTimeout    time.Duration `key:"send_timeout,positive" default:"30s" doc:"How long to wait for a peer to take a message."`

	Compress       string      `key:"compress" default:"none" enum:"none,gzip,zstd" doc:"Compression of messages. With zstd, a peer other than Fluent Bit 4.1 or later gets gzip."`
	MaxMessageSize config.Size `key:"max_message_size" default:"4m" min:"1k" max:"1g" doc:"Largest message, before compression. A larger record goes in numbered parts."`
	MaxDepth       int         `key:"max_depth" default:"31" min:"8" max:"256" doc:"Deepest nesting that peers can read. A deeper record goes as __broken_data. Fluent Bit reads 31 levels, and 63 from version 4.1."`
	TimeAsInteger  bool        `key:"time_as_integer" doc:"Send times as whole seconds, for Fluentd 0.12."`
	RetainMetadata bool        `key:"retain_metadata" doc:"Send metadata and groups in Fluent Bit's own layout, in place of metadata_key. Fluentd does not take it."`

	SharedKey    config.Secret `key:"shared_key" doc:"Key of the handshake, in which each side proves that it knows it."`
	SelfHostname string        `key:"self_hostname" doc:"This side's name in the handshake; it must differ from the peer's. By default, the host name followed by .sluice."`
	Username     string        `key:"username" doc:"User for the handshake."`
	Password     config.Secret `key:"password" doc:"That user's password."`

	ssl.Settings
}

// Build implements output.Settings.
func (s *Settings) Build(at config.Node, name string, scope telemetry.Scope) output.Output {
	s.check(at)
	o := &Output{
		settings:    s,
		name:        name,
		scope:       scope,
		keys:        keyMaker{fields: s.HashKey, slice: s.HashKeySlice},
		spreadAfter: slowAck,
		template:    s.endpointTemplate(at),
		setAsideLog: scope.WarningLog("records are set aside as " + record.BrokenKey),
		lookedUp:    make(chan struct{}),
	}
	if len(o.SocketPaths()) > 0 {
		o.loops = &loopDetector{log: scope.ErrorLog("records that were handed back have come here again, and are dropped to end the loop")}
	}
	var found []Server
	if s.Discovery != nil {
		found = s.Discovery.check(at.Key("discovery"))
		o.nameserver = s.Discovery.Resolver
	}
	o.peerList.Store(o.newPeerList(found, nil))
	return o
}

func (s *Settings) check(at config.Node) {
	switch {
	case s.Discovery != nil:
	case len(s.Servers) == 0:
		at.Key("servers").Errorf("is required, unless there is discovery; write it like [agg-0:24224, agg-1:24224]")
	case !anyTakesKeys(s.Servers):
		at.Key("servers").Errorf("every weight is 0, so no peer would take a record")
	}
	checkServers(s.Servers, at.Key("servers"))
	if s.HashKeySlice != nil && len(s.HashKey) > 0 {
		at.Key("hash_key_slice").Errorf("cannot be used with hash_key: a key is either part of the tag or fields")
	}
	if s.HeartbeatType == "udp" && slices.ContainsFunc(s.Servers, Server.isSocket) {
		at.Key("heartbeat_type").Errorf("udp cannot reach a Unix socket; use tcp, which connects to it")
	}
	if s.Password != "" && s.Username == "" {
		at.Key("password").Errorf("needs username")
	}
	if s.KeepaliveTime > 0 && !s.Keepalive {
		at.Key("keepalive_time").Warnf("has no effect while keepalive is off")
	}
}

// endpointTemplate returns what the endpoints of all peers have in common.
func (s *Settings) endpointTemplate(at config.Node) wire.Endpoint {
	hostname, _ := os.Hostname() // a name is all that the handshake needs, and any will do
	template := wire.Endpoint{
		TLS:            s.TLS(at),
		ConnectTimeout: s.ConnectTimeout,
		Credentials: wire.Credentials{
			Hostname:  cmp.Or(s.SelfHostname, hostname+".sluice"),
			SharedKey: s.SharedKey, Username: s.Username, Password: s.Password,
		},
	}
	if s.HeartbeatType == "tcp" {
		template.KeepAliveInterval = min(s.HeartbeatInterval, time.Hour) // the kernel takes no more than nine hours
	}
	return template
}
