package packaging

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/testenv"
	"sluice/internal/testenv/dnstest"
	"sluice/internal/testenv/mongotest"
	"sluice/tests/agent"
	"sluice/tests/packaging/shipped"
)

func TestPipelineCasesPass(t *testing.T) {
	t.Parallel()
	conf := filepath.Join(shipped.Copy(t), "conf")
	if output := run(t, conf, built(t, builder.Command), "test", "pipeline.test.yaml"); !strings.Contains(output, "6 passed, 0 failed") {
		t.Error(output)
	}
	output := run(t, conf, built(t, builder.Command), "run", "-c", "pipeline.yaml", "records.jsonl")
	if !strings.Contains(output, "Firefox") || !strings.Contains(output, "apps.shop") || strings.Contains(output, "password") {
		t.Error(output)
	}
}

func TestShippedRunInFluentBit(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "fluent-bit")
	server := mongotest.Start(t)
	inputPlugin := filepath.Join(t.TempDir(), "in_mongo_tail.so")
	run(t, testenv.Root(), "go", "build", "-buildvcs=false", "-buildmode=c-shared", "-o", inputPlugin, "./plugin/in_mongo_tail")

	scenarios := map[string]func(s *site, path string){
		"conf/fluent-bit.conf": imageDefault,
		"helm/fluent-bit.conf": helmValues,
		"outage and kill":      func(s *site, _ string) { outageAndKill(s, "conf/multi-tenant.conf") },
		"long lines":           func(s *site, _ string) { longLines(s, "helm/fluent-bit.conf") },
		"kubernetes":           func(s *site, _ string) { twoTiers(s, newSite(s.T, server)) },
	}
	for _, format := range []string{".conf", ".yaml"} {
		scenarios["conf/mongo"+format] = mongoExample
		scenarios["conf/hash-forward"+format] = hashForward
		scenarios["conf/multi-tenant"+format] = multiTenant
		scenarios["conf/access-log"+format] = accessLog
		scenarios["conf/mongo-tail"+format] = func(s *site, path string) { mongoTail(s, path, inputPlugin) }
	}
	for path, scenario := range scenarios {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			scenario(newSite(t, server), path)
		})
	}
}

func imageDefault(s *site, path string) {
	f := s.start(path, nil)
	agent.Must(s, f.AwaitLog(`{"log":{"message":"sluice works"}}`))
	s.stop(f)
}

// A restart neither repeats nor skips a line.
func mongoExample(s *site, path string) {
	for i := range int64(2) {
		write(s.T, fmt.Sprintf("%s/log/app/%d.log", s.root, i), "line\nline\n")
		f := s.start(path, nil, "-%Y%m%d", "-all") // a run may span midnight
		s.awaitDocuments("app-all", 2*(i+1), bson.M{"log": "line"})
		s.stop(f)
	}
}

func hashForward(s *site, path string) {
	const files = 40
	for i := range files {
		write(s.T, fmt.Sprintf("%s/log/app/%d.log", s.root, i), "line\n")
	}
	f := s.start(path, nil)
	s.awaitForwarded(files)
	if s.peers[0].Count() == 0 || s.peers[1].Count() == 0 {
		s.Error("one peer has every file")
	}
	s.stop(f)
}

func multiTenant(s *site, path string) {
	s.writePodLog("shop", "json", `{"level":"warn","password":"hunter2"}`, 3)
	s.writePodLog("blog", "text", `{"level":"warn"}`, 110)
	s.writePodLog("kube-system", "text", "system", 1)
	s.writePodLog("platform", "text", "system", 1)
	f := s.start(path, nil, "bucket_size: 60000", "bucket_size: 100")
	s.awaitDocuments("shop", 3, bson.M{"level": "warn", "password": "[REDACTED]"})
	agent.Expect(s, s.metricsAddr, map[string]int{"sluice_records_dropped_total reason=quota": 10})
	s.awaitDocuments("blog", 100, bson.M{"level": nil})
	for _, r := range s.awaitForwarded(2) {
		if r.Body["log"] != "system" {
			s.Errorf("a peer got %v", r.Body)
		}
	}
	s.stop(f, "quota exceeded")
}

// With no Retry_Limit and no secondary, one output's outage holds up no other, and a kill in it
// neither loses a record nor refills a quota.
func outageAndKill(s *site, path string) {
	quota := []string{"bucket_size: 60000, duration: 60s", "bucket_size: 100, duration: 36500d"}
	for _, peer := range s.peers {
		peer.Stop()
	}
	s.writePodLog("kube-system", "text", "system", 5)
	s.writePodLog("blog", "first", "line", 60)
	f := s.start(path, nil, quota...)
	s.awaitDocuments("blog", 60, bson.M{})
	agent.Expect(s, s.metricsAddr, map[string]int{"sluice_queue_records output=platform": 5})
	testenv.Eventually(s, "saved counts", func() bool {
		saved, _ := filepath.Glob(s.root + "/state/chunks/.sluice/*/quotas-top")
		return len(saved) == 1
	})
	f.Kill()

	for _, peer := range s.peers {
		agent.Must(s, peer.Listen())
	}
	s.writePodLog("blog", "second", "line", 60)
	f = s.start(path, nil, quota...)
	agent.Expect(s, s.metricsAddr, map[string]int{"sluice_records_dropped_total reason=quota": 20})
	s.awaitDocuments("blog", 100, bson.M{})
	s.awaitForwarded(5)
	s.stop(f, "quota exceeded")
}

func accessLog(s *site, path string) {
	// The address is one of MaxMind's test networks.
	write(s.T, s.root+"/log/nginx/access.log", `81.2.69.142 - - [17/May/2026:10:05:03 +0200] "GET /caf%C3%A9 HTTP/1.1" 200 512 "-" "curl/8.5.0"`+"\n")
	f := s.start(path, nil)
	s.awaitDocuments("access", 1, bson.M{
		"time": time.Date(2026, 5, 17, 8, 5, 3, 0, time.UTC), "response": 200, "bytes": 512,
		"url": "/café", "geo.city": "London", "ua.userAgent.family": "curl",
	})
	s.stop(f)
}

func mongoTail(s *site, path, plugin string) {
	agent.Must(s, s.database.CreateCollection(s.Context(), "events", options.CreateCollection().SetCapped(true).SetSizeInBytes(1<<20)))
	f := s.start(path, []string{plugin})
	// The input starts at the end, at a moment that cannot be seen from here.
	agent.Must(s, f.Await("a document on standard output", func() bool {
		_, err := s.database.Collection("events").InsertOne(s.Context(), bson.M{"event": "login"})
		agent.Must(s, err)
		return strings.Contains(f.Log(), `"event":"login"`)
	}))
	s.stop(f)
	_, err := os.Stat(s.root + "/state/events.position")
	agent.Must(s, err)
}

func helmValues(s *site, path string) {
	s.writePodLog("shop", "text", "password=hunter2", 3)
	f := s.start(path, nil)
	s.awaitDocuments("shop", 3, bson.M{"log": "password=[REDACTED]", "kubernetes.labels.format": "text"})
	s.ask("/") // as the kubelet's probes do
	s.stop(f)
}

// A long line arrives whole. One past the limit is counted in the series that the alert reads.
func longLines(s *site, path string) {
	s.writeLongLine()
	s.writePodLog("longer", "text", strings.Repeat("x", 33_000_000), 1)
	f := s.start(path, nil)
	s.awaitLongLine()
	agent.Must(s, f.Await("the count of skipped lines", func() bool {
		return strings.Contains(s.ask("/api/v2/metrics/prometheus"), `fluentbit_input_long_line_skipped_total{name="tail.0"} 1`)
	}))
	s.stop(f, "Skipping long lines")
}

const longLine = 12 << 20

func (s *site) writeLongLine() { s.writePodLog("long", "text", strings.Repeat("x", longLine), 1) }

func (s *site) awaitLongLine() {
	s.awaitDocuments("long", 1, bson.M{"$expr": bson.M{"$eq": bson.A{bson.M{"$strLenBytes": "$log"}, longLine}}})
}

func twoTiers(node, aggregator *site) {
	port := testenv.FreePort(node)
	dns := dnstest.Start(node)
	const service = "sluice-aggregator.logging.svc.cluster.local"
	dns.SetSRV("_forward._tcp."+service, dnstest.SRV{Target: "sluice-aggregator-0." + service, Port: port})
	dns.SetAddresses("sluice-aggregator-0."+service, "127.0.0.1")
	node.writePodLog("shop", "json", `{"level":"warn","password":"hunter2"}`, 3)

	second := aggregator.start("aggregator/fluent-bit.conf", nil, "24224", strconv.Itoa(port))
	first := node.start("agent/fluent-bit.conf", nil, "      srv:", "      resolver: "+dns.Addr()+"\n      srv:")
	aggregator.awaitDocuments("shop", 3, bson.M{"level": "warn", "password": "[REDACTED]"})
	agent.Expect(node, node.metricsAddr, map[string]int{"sluice_output_delivered_records_total id=agent": 3})
	agent.Expect(node, aggregator.metricsAddr, map[string]int{"sluice_quota_records_total quota=default": 3})
	node.writeLongLine()
	aggregator.awaitLongLine()
	node.ask("/")
	aggregator.ask("/")
	node.stop(first)
	aggregator.stop(second)
}

// ask returns the answer of Fluent Bit's HTTP server, which has no metrics in its first second.
func (s *site) ask(path string) string {
	var response *http.Response
	testenv.Eventually(s, "an answer at "+path, func() bool {
		var err error
		response, err = http.Get("http://" + testenv.Loopback(s.httpPort) + path)
		agent.Must(s, err)
		if response.StatusCode != http.StatusOK {
			response.Body.Close()
		}
		return response.StatusCode == http.StatusOK
	})
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	agent.Must(s, err)
	return string(body)
}
