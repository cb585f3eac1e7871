package process

import "maps"

// This file lists the options of LogHub's processors that have no meaning here, with what to write instead.

const removeIt = "remove it"

// RetiredKeys returns the options that all of LogHub's processors have.
func (*Common) RetiredKeys() map[string]string {
	const branch = "set failure_key, and test that field in a later step's if"
	return map[string]string{
		"success":     branch,
		"failure":     branch,
		"exception":   branch,
		"id":          "steps are named by their place in the list; " + removeIt,
		"iterate":     "the steps that can work on each item of a list always do; " + removeIt,
		"inPlace":     "only syslog_priority and user_agent have it; use destination to place the result",
		"classLoader": "there are no Java classes to load; " + removeIt,
	}
}

func (c *Common) retiredKeysWith(own map[string]string) map[string]string {
	maps.Copy(own, c.RetiredKeys())
	return own
}

func (s *convertSettings) RetiredKeys() map[string]string {
	const textOnly = "convert reads text and numbers, never their binary form; " + removeIt
	return s.retiredKeysWith(map[string]string{"charset": textOnly, "encoding": textOnly, "byteOrder": textOnly})
}

func (s *geoip2Settings) RetiredKeys() map[string]string {
	const cache = "each step caches 16,384 answers; " + removeIt
	return s.retiredKeysWith(map[string]string{
		"cacheSize":    cache,
		"ipCacheSize":  cache,
		"cacheManager": cache,
		"refresh":      "the database is read again whenever its file changes; " + removeIt,
		"required":     "the database must be there at the start, so fetch it in an init container; " + removeIt,
	})
}

func (s *nameResolverSettings) RetiredKeys() map[string]string {
	const (
		servers = "list the servers in resolver, or leave that out for those of /etc/resolv.conf"
		sockets = "a step has at most 192 look-ups under way, on sockets of the system's default size; " + removeIt
	)
	return s.retiredKeysWith(map[string]string{
		"defaultResolver": servers,
		"etcResolvConf":   servers,
		"etcResolverDir":  servers,
		"resolutionMode":  "the servers in resolver are asked one after the other; " + removeIt,
		"failureCaching":  "ttl also says how long a failure is remembered",
		"cacheManager":    "use cache_size",
		"queueDepth":      sockets,
		"poller":          sockets,
		"rcvBuf":          sockets,
		"sndBuf":          sockets,
	})
}

func (s *userAgentSettings) RetiredKeys() map[string]string {
	return s.retiredKeysWith(map[string]string{"agentsUrl": "download the file, and name it in regexes_file"})
}
