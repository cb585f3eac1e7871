// Package mongoconn holds the connection settings that the mongo output and the mongo_tail input
// share, and turns them into a client that connects when it is first needed.
package mongoconn

import (
	"cmp"
	"net"
	"net/url"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/config"
	"sluice/internal/network/ssl"
	"sluice/internal/telemetry"
)

// Settings is embedded in a MongoDB client's own.
type Settings struct {
	ConnectionString config.Secret `key:"connection_string" alias:"url" doc:"A mongodb:// or mongodb+srv:// address. Settings given beside it replace what it says."`
	Nodes            []string      `key:"nodes" doc:"The servers, each as host or host:port."`
	Host             string        `key:"host" doc:"One server's name or address. Fluent Bit keeps this key to itself, so in its own configuration use nodes."`
	Port             int           `key:"port" min:"1" max:"65535" doc:"The port of host, or of the nodes that name none. MongoDB's own is 27017."`
	ReplicaSet       string        `key:"replica_set" doc:"The name that the replica set must have."`
	Read             string        `key:"read" enum:"primary,primary_preferred,secondary,secondary_preferred,nearest" doc:"Which members serve reads. Writes always go to the primary."`
	User             string        `key:"user" doc:"The user to sign in as."`
	Password         config.Secret `key:"password" doc:"The user's password, as it is: no percent-encoding."`
	AuthSource       string        `key:"auth_source" doc:"The database that holds the user. Default: the connection string's database, or without a connection string a fixed database setting, or else admin."`
	AuthMech         string        `key:"auth_mech" enum:"SCRAM-SHA-256,SCRAM-SHA-1,MONGODB-X509,PLAIN,MONGODB-AWS,scram256,scram,aws" doc:"How to sign in. Default: the SCRAM variant that the server offers."`
	ssl.Settings
}

// Conn checks the settings, reporting on at, and returns a connection that is not open yet.
// It may read files but touches no network. After an error on at, the result must not be used.
//
// database is the caller's own database setting if that is a fixed name, else "". It only decides
// where a user signs in when there is neither a connection string nor an auth_source.
func (s Settings) Conn(at config.Node, database string, scope telemetry.Scope) *Conn {
	conn := &Conn{scope: scope, ssl: s.Settings, tls: s.TLS(at)}
	address := uri{database: url.PathEscape(database)}
	if s.ConnectionString != "" {
		var err error
		address, err = splitURI(strings.TrimSpace(string(s.ConnectionString)))
		if err != nil {
			at.Key("connection_string").Errorf("%v", err)
			return conn
		}
		conn.database, _ = url.PathUnescape(address.database) // the driver reports a bad escape below
	}
	if !s.applyHosts(at, &address) || !s.applyLogin(at, &address) {
		return conn
	}
	address.set("replicaSet", s.ReplicaSet)
	address.set("readPreference", strings.ReplaceAll(s.Read, "_", ""))
	conn.address = address

	checked := conn.clientOptions(address.withoutLookUp())
	if err := checked.Validate(); err != nil {
		place := at
		if s.ConnectionString != "" {
			place = at.Key("connection_string")
		}
		place.Errorf("%v", err)
	}
	s.checkLoneVerify(at, address)
	conn.writeConcern = checked.WriteConcern
	return conn
}

// checkLoneVerify refuses ssl_verify: false where nothing else asks for TLS. To fluent-plugin-mongo that
// means plain text, while any other ssl setting here means TLS, so neither may be assumed.
func (s Settings) checkLoneVerify(at config.Node, address uri) {
	alone := s.Verify != nil && !*s.Verify && s.Settings == ssl.Settings{Verify: s.Verify}
	if alone && options.Client().ApplyURI(address.withoutLookUp().reveal()).TLSConfig == nil {
		at.Key("ssl_verify").Errorf("needs ssl: true beside it for TLS; for plain text, remove it")
	}
}

func (s Settings) applyHosts(at config.Node, address *uri) bool {
	hosts, key := s.Nodes, "nodes"
	switch {
	case s.Host != "" && len(s.Nodes) > 0:
		at.Key("host").Errorf("cannot be given with nodes; list every server there")
		return false
	case s.Host != "":
		hosts, key = []string{s.Host}, "host"
	case len(s.Nodes) > 0:
	case s.ConnectionString == "":
		at.Key("connection_string").Errorf("is required, unless nodes or host names the server (Host and Port in Fluent Bit's own configuration never reach a plugin)")
		return false
	case s.Port == 0:
		return true
	case address.srv:
		at.Key("port").Errorf("cannot be given with mongodb+srv, which takes its ports from DNS")
		return false
	default:
		for host := range strings.SplitSeq(address.hosts, ",") {
			name, _ := splitHost(host)
			hosts, key = append(hosts, name), "connection_string"
		}
	}
	joined := make([]string, len(hosts))
	for i, host := range hosts {
		name, port := splitHost(host)
		if name == "" || strings.ContainsAny(host, "/?@, ") {
			at.Key(key).Errorf("takes host or host:port; a whole address goes in connection_string")
			return false
		}
		joined[i] = net.JoinHostPort(name, cmp.Or(port, strconv.Itoa(cmp.Or(s.Port, 27017))))
	}
	address.replaceHosts(strings.Join(joined, ","))
	return true
}

func splitHost(host string) (name, port string) {
	if name, port, err := net.SplitHostPort(host); err == nil {
		return name, port
	}
	return strings.Trim(host, "[]"), ""
}

func (s Settings) applyLogin(at config.Node, address *uri) bool {
	address.user = cmp.Or(escape(s.User), address.user)
	address.password = cmp.Or(escape(string(s.Password)), address.password)
	if address.user == "" && s.Password != "" {
		at.Key("password").Errorf("needs user")
		return false
	}
	rubyNames := map[string]string{"scram": "SCRAM-SHA-1", "scram256": "SCRAM-SHA-256", "aws": "MONGODB-AWS"}
	address.set("authMechanism", cmp.Or(rubyNames[s.AuthMech], s.AuthMech))
	address.set("authSource", s.AuthSource)
	if address.user != "" && address.password == "" && !address.has("authMechanism") {
		at.Key("password").Errorf("is required with a user, unless auth_mech needs none")
		return false
	}
	return true
}
