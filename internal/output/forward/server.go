package forward

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/config"
)

const (
	defaultPort   = 24224
	defaultWeight = 60
)

// Server is one peer, written as host:port or as a map.
type Server struct {
	Name      string        `key:"name" doc:"The name that is hashed, so that the peer keeps its keys when its address changes. By default, host:port."`
	Host      string        `key:"host,required" doc:"Host name or address."`
	Port      int           `key:"port" default:"24224" min:"1" max:"65535" doc:"Port."`
	Weight    int           `key:"weight" default:"60" min:"0" max:"1000000" doc:"Its share of the keys, relative to the others. With 0 it takes none."`
	Standby   bool          `key:"standby" doc:"Use it only for the keys of peers that are down."`
	SharedKey config.Secret `key:"shared_key" doc:"In place of the output's shared_key."`
	Username  string        `key:"username" doc:"In place of the output's username."`
	Password  config.Secret `key:"password" doc:"In place of the output's password."`

	// serviceName is the name that Host was found under, which its certificate must carry.
	serviceName string
}

// UnmarshalText reads host or host:port.
func (s *Server) UnmarshalText(text []byte) (err error) {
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
		host, portText = text, strconv.Itoa(defaultPort)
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

func (s Server) address() string { return net.JoinHostPort(s.host(), strconv.Itoa(s.Port)) }

// identity is what is hashed, and what logs and metrics call the peer.
func (s Server) identity() string { return cmp.Or(s.Name, s.address()) }

func anyTakesKeys(servers []Server) bool {
	return slices.ContainsFunc(servers, func(s Server) bool { return s.Weight > 0 })
}

func checkServers(servers []Server, at config.Node) {
	seen := map[string]bool{}
	for i, server := range servers {
		switch item := at.Index(i); {
		case server.Host == "": // decoding has reported it
		case !isHost(server.Host):
			item.Key("host").Errorf("must be a host name or an address alone; the port goes in port")
		case seen[server.identity()]:
			item.Errorf("%q is listed twice; use weight for a larger share", server.identity())
		}
		seen[server.identity()] = true
	}
}
