package process

import (
	"errors"
	"net/netip"
	"strings"

	"sluice/internal/record"
)

var errNotAnAddress = errors.New("the value is not an IP address")

// addressIn reads an IP address as logs write it: in brackets, with a port, or as the first address
// of an X-Forwarded-For list. An IPv4 address has one form however it was written.
func addressIn(value record.Value) (netip.Addr, error) {
	text, ok := value.Text()
	if !ok {
		return netip.Addr{}, errNotText
	}
	// A proxy that does not know its client writes "unknown" in the first place.
	for entry := range strings.SplitSeq(view(text), ",") {
		host := withoutPort(strings.TrimSpace(entry))
		if strings.IndexByte(host, '.') < 0 && strings.IndexByte(host, ':') < 0 {
			continue // spares the cost of an error
		}
		if address, err := netip.ParseAddr(host); err == nil {
			// A zone can be any text of any length, and must not be kept in a cache.
			return address.WithZone("").Unmap(), nil
		}
	}
	return netip.Addr{}, errNotAnAddress
}

// withoutPort removes a port and brackets. An IPv6 address has a port only in brackets, or after an IPv4 part.
func withoutPort(text string) string {
	colon := strings.LastIndexByte(text, ':')
	if colon > 0 && (text[colon-1] == ']' || strings.Contains(text[:colon], ".")) && strings.TrimLeft(text[colon+1:], "0123456789") == "" {
		text = text[:colon]
	}
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		return text[1 : len(text)-1]
	}
	return text
}
