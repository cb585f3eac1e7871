package mongoconn

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// uri is a connection string in its still percent-encoded pieces. Settings are merged into it as
// text, so that the driver checks the whole and derives its defaults from the whole.
// net/url cannot stand in: it refuses some lists of hosts, and its errors quote the password.
type uri struct {
	srv            bool
	user, password string
	hosts          string
	database       string
	options        []string // key=value
}

func splitURI(text string) (uri, error) {
	var u uri
	scheme, rest, _ := strings.Cut(text, "://")
	u.srv = strings.EqualFold(scheme, "mongodb+srv")
	if !u.srv && !strings.EqualFold(scheme, "mongodb") {
		return u, errors.New("must start with mongodb:// or mongodb+srv://")
	}
	if login, after, found := strings.Cut(rest, "@"); found {
		u.user, u.password, _ = strings.Cut(login, ":")
		rest = after
	}
	rest, query, _ := strings.Cut(rest, "?")
	u.options = strings.FieldsFunc(query, func(c rune) bool { return c == '&' || c == ';' })
	// Otherwise the rest of such a password would be taken for a host, and shown in errors.
	if strings.Contains(rest, "@") || slices.ContainsFunc(u.options, func(option string) bool { return strings.Contains(optionKey(option), "@") }) {
		return u, errors.New("an @ in the user or password must be written %40; or use the user and password settings")
	}
	u.hosts, u.database, _ = strings.Cut(rest, "/")
	if u.srv && strings.ContainsAny(u.hosts, ",:") {
		return u, errors.New("mongodb+srv takes one name and no port")
	}
	return u, nil
}

// reveal returns the connection string, password and all.
func (u uri) reveal() string {
	text := "mongodb://"
	if u.srv {
		text = "mongodb+srv://"
	}
	if u.password != "" {
		text += u.user + ":" + u.password + "@"
	} else if u.user != "" {
		text += u.user + "@"
	}
	text += u.hosts + "/" + u.database
	if len(u.options) > 0 {
		text += "?" + strings.Join(u.options, "&")
	}
	return text
}

func optionKey(option string) string {
	key, _, _ := strings.Cut(option, "=")
	return key
}

func named(key string) func(option string) bool {
	return func(option string) bool { return strings.EqualFold(optionKey(option), key) }
}

func (u uri) has(key string) bool { return slices.ContainsFunc(u.options, named(key)) }

// set replaces an option, unless value is empty.
func (u *uri) set(key, value string) {
	if value != "" {
		u.remove(key)
		u.options = append(u.options, key+"="+escape(value))
	}
}

func (u *uri) remove(key string) { u.options = slices.DeleteFunc(slices.Clone(u.options), named(key)) }

// replaceHosts names the servers outright. It keeps the TLS that mongodb+srv implies.
func (u *uri) replaceHosts(hosts string) {
	if u.srv {
		if !u.has("tls") && !u.has("ssl") {
			u.set("tls", "true")
		}
		u.options = slices.DeleteFunc(slices.Clone(u.options), func(option string) bool {
			return strings.HasPrefix(strings.ToLower(option), "srv")
		})
	}
	u.srv, u.hosts = false, hosts
}

// withoutLookUp returns an address that the driver can check without asking DNS.
func (u uri) withoutLookUp() uri {
	u.replaceHosts(u.hosts)
	return u
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
