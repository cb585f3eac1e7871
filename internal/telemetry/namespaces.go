package telemetry

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// The values of the namespace label that are no namespace's name.
const (
	NoNamespace     = "(none)"  // neither the record nor its tag names one
	OtherNamespaces = "(other)" // those past MaxNamespaces
)

const (
	// MaxNamespaces is how many namespaces have series of their own.
	MaxNamespaces = 1000
	// idleNamespace is how long a namespace must have been silent to lose its series to a new one.
	// By then every scrape has had its last counts.
	idleNamespace = time.Hour
	// longestNamespace is twice what Kubernetes allows.
	longestNamespace = 126
)

var dropReasons = [...]string{
	DroppedByQuota, DroppedByProcessor, DroppedBySample, DroppedByDefaultRoute, DroppedByAnnotation, DroppedInLoop,
	DroppedAsInvalid, DroppedFromFullQueue, DroppedAsDamaged,
}

// NamespaceCounts are what became of some records of one namespace.
type NamespaceCounts struct {
	// Name is the value of the label.
	Name                      string
	Records, Bytes            int64
	Delivered, DeliveredBytes int64
	// Unrouted counts the records that no route took, whether or not the default route then did.
	Unrouted, UnroutedBytes int64

	dropped [len(dropReasons)]int64
}

// Drop counts records that were dropped for one of the Dropped reasons.
func (c *NamespaceCounts) Drop(reason string, records int) {
	c.dropped[slices.Index(dropReasons[:], reason)] += int64(records)
}

// Dropped returns the counts by reason, leaving out those that are 0.
func (c *NamespaceCounts) Dropped() map[string]int64 {
	byReason := map[string]int64{}
	for i, records := range c.dropped {
		if records > 0 {
			byReason[dropReasons[i]] = records
		}
	}
	return byReason
}

func (c *NamespaceCounts) add(more *NamespaceCounts) {
	c.Records += more.Records
	c.Bytes += more.Bytes
	c.Unrouted += more.Unrouted
	c.UnroutedBytes += more.UnroutedBytes
	c.Delivered += more.Delivered
	c.DeliveredBytes += more.DeliveredBytes
	for i, records := range more.dropped {
		c.dropped[i] += records
	}
}

// NamespaceTally gathers the counts of one chunk or write, so that the shared ones are added to once.
// One that is used again allocates nothing for the names that it knows. The zero NamespaceTally is
// ready. It is for one goroutine at a time.
type NamespaceTally struct {
	byName map[string]*tallied
	used   []*tallied // since the last Reset
	last   *tallied
}

type tallied struct {
	NamespaceCounts
	isUsed bool
}

// Of returns the counts for a value of the label, to be added to until Reset.
func (t *NamespaceTally) Of(name string) *NamespaceCounts {
	if t.last != nil && t.last.Name == name {
		return &t.last.NamespaceCounts
	}
	if known := t.byName[name]; known != nil {
		return t.use(known)
	}
	if t.byName == nil {
		t.byName = map[string]*tallied{}
	}
	t.byName[name] = &tallied{NamespaceCounts: NamespaceCounts{Name: name}}
	return t.use(t.byName[name])
}

// OfText is Of for what a record gives as its namespace, which may be any bytes.
func (t *NamespaceTally) OfText(text []byte) *NamespaceCounts {
	if len(text) == 0 {
		return t.Of(NoNamespace)
	}
	text = text[:min(len(text), longestNamespace)]
	if known := t.byName[string(text)]; known != nil {
		return t.use(known)
	}
	return t.Of(oneLine(string(text)))
}

func (t *NamespaceTally) use(counts *tallied) *NamespaceCounts {
	if !counts.isUsed {
		counts.isUsed = true
		t.used = append(t.used, counts)
	}
	t.last = counts
	return &counts.NamespaceCounts
}

// Reset sets the counts to 0.
func (t *NamespaceTally) Reset() {
	for _, counts := range t.used {
		*counts = tallied{NamespaceCounts: NamespaceCounts{Name: counts.Name}}
	}
	t.used, t.last = t.used[:0], nil
	if len(t.byName) > MaxNamespaces {
		*t = NamespaceTally{}
	}
}

// Namespaces are the series for each namespace. They are safe for concurrent use.
type Namespaces struct {
	records, bytes, dropped, delivered, deliveredBytes *prometheus.Desc
	now                                                func() time.Time

	mu      sync.Mutex
	totals  map[string]*namespaceTotal
	sweptAt time.Time
}

type namespaceTotal struct {
	NamespaceCounts
	usedAt time.Time
}

func newNamespaces() *Namespaces {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("namespace_"+name, help, append([]string{"namespace"}, labels...), nil)
	}
	return &Namespaces{
		records:        describe("records_in_total", "Records received from a namespace."),
		bytes:          describe("bytes_in_total", "Size of the records received from a namespace, as MessagePack."),
		dropped:        describe("records_dropped_total", "A namespace's records, or copies of them, that were dropped.", "reason"),
		delivered:      describe("delivered_records_total", "A namespace's records that a destination acknowledged, once for each output."),
		deliveredBytes: describe("delivered_bytes_total", "Size of a namespace's delivered records, as MessagePack."),
		now:            time.Now,
		totals:         map[string]*namespaceTotal{},
	}
}

// Add adds a tally to the series, and resets it.
func (n *Namespaces) Add(tally *NamespaceTally) {
	now := n.now()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, counts := range tally.used {
		total := n.totalFor(counts.Name, now)
		total.add(&counts.NamespaceCounts)
		total.usedAt = now
	}
	tally.Reset()
}

func (n *Namespaces) totalFor(name string, now time.Time) *namespaceTotal {
	if name == "" {
		name = NoNamespace
	}
	if known := n.totals[name]; known != nil {
		return known
	}
	if name != NoNamespace && len(n.totals) >= MaxNamespaces {
		n.forgetIdle(now)
		if len(n.totals) >= MaxNamespaces {
			name = OtherNamespaces
		}
	}
	if n.totals[name] == nil {
		n.totals[name] = &namespaceTotal{NamespaceCounts: NamespaceCounts{Name: name}}
	}
	return n.totals[name]
}

// forgetIdle makes room where namespaces come and go, as those of test runs do.
func (n *Namespaces) forgetIdle(now time.Time) {
	if now.Sub(n.sweptAt) < time.Minute {
		return
	}
	n.sweptAt = now
	maps.DeleteFunc(n.totals, func(_ string, total *namespaceTotal) bool { return now.Sub(total.usedAt) > idleNamespace })
}

// Describe implements prometheus.Collector.
func (n *Namespaces) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{n.records, n.bytes, n.dropped, n.delivered, n.deliveredBytes} {
		to <- desc
	}
}

// Collect implements prometheus.Collector.
func (n *Namespaces) Collect(to chan<- prometheus.Metric) {
	send := func(desc *prometheus.Desc, value int64, labels ...string) {
		to <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	for _, c := range n.Totals() {
		send(n.records, c.Records, c.Name)
		send(n.bytes, c.Bytes, c.Name)
		send(n.delivered, c.Delivered, c.Name)
		send(n.deliveredBytes, c.DeliveredBytes, c.Name)
		for reason, records := range c.Dropped() {
			send(n.dropped, records, c.Name, reason)
		}
	}
}

// Totals returns a copy of the counts, so that a scrape does not hold the lock that flushes need.
func (n *Namespaces) Totals() []NamespaceCounts {
	n.mu.Lock()
	defer n.mu.Unlock()
	all := make([]NamespaceCounts, 0, len(n.totals))
	for _, total := range n.totals {
		all = append(all, total.NamespaceCounts)
	}
	return all
}
