package forward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"sluice/internal/config"
	"sluice/internal/network/nameserver"
)

const (
	lookupTimeout = 10 * time.Second
	// firstRetry starts the back-off of look-ups while no peer is up.
	firstRetry = 250 * time.Millisecond
	// longestBackOff, in intervals, ends it while the last good list still serves.
	longestBackOff = 4
)

// Discovery says where peers are found. One of dns, srv and file is given.
type Discovery struct {
	DNS      string             `key:"dns" doc:"A name:port whose addresses are the peers."`
	SRV      string             `key:"srv" doc:"A name whose SRV records are the peers."`
	File     config.File        `key:"file" doc:"A YAML file that lists the peers as servers does."`
	Interval time.Duration      `key:"interval,positive" default:"10s" doc:"Time between look-ups."`
	Resolver nameserver.Address `key:"resolver" doc:"The DNS server to ask, as host or host:port, in place of the system's."`
}

func (d *Discovery) String() string {
	switch {
	case d.DNS != "":
		return "the addresses of " + d.DNS
	case d.SRV != "":
		return "the SRV records of " + d.SRV
	}
	return "the file " + string(d.File)
}

// check reports what is wrong, and returns the peers that can be found without the network.
func (d *Discovery) check(at config.Node) []Server {
	switch sources := slices.DeleteFunc([]string{d.DNS, d.SRV, string(d.File)}, func(s string) bool { return s == "" }); {
	case len(sources) != 1:
		at.Errorf("needs exactly one of dns, srv and file")
	case d.DNS != "":
		if _, _, err := splitAddress(d.DNS); err != nil {
			at.Key("dns").Errorf("%v", err)
		}
	case d.SRV != "":
		if !isHost(d.SRV) {
			at.Key("srv").Errorf("must be a name alone, such as _forward._tcp.agg.logging.svc.cluster.local")
		}
	default:
		if _, err := os.Stat(string(d.File)); errors.Is(err, fs.ErrNotExist) {
			at.Key("file").Warnf("%s does not exist; it gives no peers until it does", d.File)
			return nil
		}
		servers, err := readServers(string(d.File))
		if err != nil {
			at.Key("file").Errorf("%v", err)
		}
		return servers
	}
	return nil
}

// discover keeps the list of peers up to date until ctx ends.
func (o *Output) discover(ctx context.Context) {
	d := o.settings.Discovery
	failureLog := o.scope.WarningLog("looking for peers failed; the last list stays in use")
	firstTryDone := sync.OnceFunc(func() { close(o.lookedUp) })
	defer time.AfterFunc(o.settings.ConnectTimeout, firstTryDone).Stop()
	for failures := 0; ; {
		err := o.scope.Guard(func() error { return o.refresh(ctx) })
		if err == nil {
			failures = 0
			failureLog.Recover("looking for peers works again")
		} else if ctx.Err() == nil {
			failures++
			o.lookupErr.Store(&err)
			failureLog.Fail(err, "in", d.String())
		}
		firstTryDone()
		if !pause(ctx, nextLookup(d.Interval, failures, o.peerList.Load().anyUp())) {
			return
		}
	}
}

// pause waits for about the interval, so that agents do not act in step. It is false once ctx ends.
func pause(ctx context.Context, interval time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(interval - rand.N(interval/5+1)):
		return true
	}
}

func nextLookup(interval time.Duration, failures int, anyUp bool) time.Duration {
	if failures == 0 {
		return interval
	}
	doublings := min(failures-1, 16)
	if anyUp {
		return interval * min(time.Duration(1)<<doublings, longestBackOff)
	}
	return min(firstRetry<<doublings, interval)
}

func (o *Output) refresh(ctx context.Context) (err error) {
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var found []Server
	switch d := o.settings.Discovery; {
	case d.DNS != "":
		found, err = lookUpAddresses(lookup, o.nameserver.Resolver(), d.DNS)
	case d.SRV != "":
		found, err = lookUpServices(lookup, o.nameserver.Resolver(), d.SRV)
	default:
		found, err = readServers(string(d.File))
	}
	if err != nil {
		return o.nameserver.NameIn(err)
	}
	if !anyTakesKeys(found) {
		return errors.New("it lists no peer")
	}
	o.replacePeerList(ctx, found)
	return nil
}

func lookUpAddresses(ctx context.Context, resolver *net.Resolver, address string) ([]Server, error) {
	name, port, _ := splitAddress(address) // checked on loading
	addresses, err := resolver.LookupNetIP(ctx, "ip", strings.Trim(name, "[]"))
	slices.SortFunc(addresses, netip.Addr.Compare) // bytesum depends on the order
	var servers []Server
	for _, a := range addresses {
		servers = append(servers, Server{Host: a.Unmap().String(), Port: port, Weight: defaultWeight, serviceName: name})
	}
	return servers, err
}

// lookUpServices names each peer after its target, with the port only if the target has several.
// Records of the best priority are the regular peers, and the others stand by.
func lookUpServices(ctx context.Context, resolver *net.Resolver, name string) ([]Server, error) {
	_, records, err := resolver.LookupSRV(ctx, "", "", name)
	if err != nil {
		return nil, fmt.Errorf("SRV %w", err)
	}
	records = slices.DeleteFunc(records, func(r *net.SRV) bool { return r.Target == "." }) // "no such service"
	ports := map[string]int{}
	for _, r := range records {
		r.Target = strings.ToLower(r.Target)
		ports[r.Target]++
	}
	slices.SortFunc(records, func(a, b *net.SRV) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Target, b.Target), cmp.Compare(a.Port, b.Port))
	})
	var servers []Server
	for _, r := range records {
		target := strings.TrimSuffix(r.Target, ".")
		server := Server{
			Name: target, Host: r.Target, Port: int(r.Port), serviceName: target,
			Weight: max(int(r.Weight), 1), Standby: r.Priority > records[0].Priority,
		}
		if ports[r.Target] > 1 {
			server.Name += ":" + strconv.Itoa(server.Port)
		}
		servers = append(servers, server)
	}
	return servers, nil
}

func readServers(path string) ([]Server, error) {
	var report config.Report
	var list struct {
		Servers []Server `key:"servers"`
	}
	file := report.File(path)
	at := report.Map(file.Origin(), config.Entry{Key: "servers", Value: file})
	at.Decode(&list)
	checkServers(list.Servers, at.Key("servers"))
	return list.Servers, report.Err()
}
