package forward

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// peerSeries names one peer's series of sluice_forward_peer_up.
type peerSeries struct {
	family       *prometheus.GaugeVec
	output, peer string
}

// seriesUsers counts the peers that use each series. An output or a peer that replaces another of its
// name starts before that one ends, and the series must outlive the old one.
var seriesUsers = struct {
	sync.Mutex
	count map[peerSeries]int
}{count: map[peerSeries]int{}}

// acquire returns the series' gauge, which is shown until every user has called release.
func (s peerSeries) acquire() prometheus.Gauge {
	seriesUsers.Lock()
	defer seriesUsers.Unlock()
	seriesUsers.count[s]++
	return s.family.WithLabelValues(s.output, s.peer)
}

func (s peerSeries) release() {
	seriesUsers.Lock()
	defer seriesUsers.Unlock()
	seriesUsers.count[s]--
	if seriesUsers.count[s] == 0 {
		delete(seriesUsers.count, s)
		s.family.DeleteLabelValues(s.output, s.peer)
	}
}
