package forward

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/config"
)

const (
	defaultPort   = 24224
	defaultWeight = 60

	unixScheme = "unix://"
	// longestSocketPath is what Linux has room for in a socket's address.
	longestSocketPath = 107
)

// Server is one peer, written as host:port, as unix:///path or as a map.
type Server struct {
	Name      string        `key:"name" doc:"The name that is hashed, so that the peer keeps its keys when its address changes. By default, host:port."`
	Host      string        `key:"host,required" doc:"Host name or address, or unix:///path for a Unix socket."`
	Port      int           `key:"port" default:"24224" min:"1" max:"65535" doc:"Port."`
	Weight    int           `key:"weight" default:"60" min:"0" max:"1000000" doc:"Its share of the keys, relative to the others. With 0 it takes none."`
	Standby   bool          `key:"standby" doc:"Use it only for the keys of peers that are down."`
	SharedKey config.Secret `key:"shared_key" doc:"In place of the output's shared_key."`
	Username  string        `key:"username" doc:"In place of the output's username."`
	Password  config.Secret `key:"password" doc:"In place of the output's password."`

	// serviceName is the name that Host was found under, which its certificate must carry.
	serviceName string
}

// UnmarshalText reads host, host:port or unix:///path.
func (s *Server) UnmarshalText(text []byte) (err error) {
	written := Server{Host: strings.TrimSpace(string(text))}
	if written.isSocket() {
		s.Host = written.Host // checkServers looks at the path
		return nil
	}
	if strings.HasPrefix(written.Host, "/") {
		return fmt.Errorf("%q is a path; write a Unix socket as %s%s", written.Host, unixScheme, written.Host)
	}
	s.Host, s.Port, err = splitAddress(string(text))
	return err
}

func splitAddress(text string) (host string, port int, err error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "@") {
		return "", 0, errors.New("an address cannot hold a user or password; use username and password")
	}
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		host = text
		portText = strconv.Itoa(defaultPort)
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || number == 0 || !isHost(host) {
		return "", 0, fmt.Errorf("%q is not an address such as agg-0:24224 or [::1]:24224", text)
	}
	return host, int(number), nil
}

func isHost(host string) bool {
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil || host != "" && !strings.ContainsAny(host, ":/[]{}@, \t\r\n")
}

func (s Server) host() string { return strings.ToLower(strings.Trim(s.Host, "[]")) }

// isSocket reports whether Host names a Unix socket, rightly spelt or not. A host may be called unix.
func (s Server) isSocket() bool { return strings.HasPrefix(strings.ToLower(s.Host), "unix:/") }

// SocketPath returns the clean path of a server that is a Unix socket, and "" for any other.
func (s Server) SocketPath() string {
	if !strings.HasPrefix(strings.ToLower(s.Host), unixScheme+"/") {
		return ""
	}
	return filepath.Clean(s.Host[len(unixScheme):])
}

func (s Server) address() string {
	if s.isSocket() {
		return unixScheme + s.SocketPath()
	}
	return net.JoinHostPort(s.host(), strconv.Itoa(s.Port))
}

// identity is what is hashed, and what logs and metrics call the peer.
func (s Server) identity() string { return cmp.Or(s.Name, s.address()) }

func anyTakesKeys(servers []Server) bool {
	return slices.ContainsFunc(servers, func(s Server) bool { return s.Weight > 0 })
}

// role is what a list may hold only once: a peer may be listed as a regular one, and again as a standby.
type role struct {
	identity string
	standby  bool
}

func (s Server) role() role { return role{s.identity(), s.Standby} }

func checkServers(servers []Server, at config.Node) {
	listed := map[role]bool{}
	addresses := map[string]string{}
	for i, server := range servers {
		item := at.Index(i)
		address, named := addresses[server.identity()]
		switch {
		case server.Host == "": // decoding has reported it
		case server.isSocket() && len(server.SocketPath()) <= len("/"):
			item.Errorf("%q needs three slashes and a full path, as in unix:///run/sluice/back.sock", server.Host)
		case len(server.SocketPath()) > longestSocketPath:
			item.Errorf("a socket's path has at most %d bytes, and this one has %d", longestSocketPath, len(server.SocketPath()))
		case server.isSocket() && item.Has("port"):
			item.Key("port").Errorf("has no meaning for a Unix socket; remove it")
		case !server.isSocket() && !isHost(server.Host):
			item.Key("host").Errorf("must be a host name or an address alone; the port goes in port")
		case named && address != server.address():
			item.Errorf("%q names two addresses; give each its own name", server.identity())
		case listed[server.role()]:
			item.Errorf("%q is listed twice; use weight to give it more keys", server.identity())
		}
		listed[server.role()] = true
		addresses[server.identity()] = server.address()
	}
}
