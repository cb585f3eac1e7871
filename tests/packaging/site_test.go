package packaging

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"sluice/internal/testenv"
	"sluice/internal/testenv/fluentbittest"
	"sluice/internal/testenv/forwardtest"
	"sluice/internal/testenv/kubetest"
	"sluice/internal/testenv/mongotest"
	"sluice/tests/agent"
	"sluice/tests/packaging/shipped"
)

// site is a machine for one shipped configuration, whose paths and addresses it replaces with its own.
type site struct {
	*testing.T
	root, metricsAddr string
	httpPort          int
	database          *mongo.Database
	mongoURI          string
	peers             [2]*forwardtest.Receiver
	api               *kubetest.Cluster
	node, kubeconfig  string
}

func newSite(t *testing.T, server *mongotest.Server) *site {
	database := "site" + bson.NewObjectID().Hex()
	api, kubeconfig := agentAccess(t)
	return &site{
		api: api, node: database, kubeconfig: kubeconfig,
		T: t, root: t.TempDir(), metricsAddr: testenv.FreeAddr(t), httpPort: testenv.FreePort(t),
		database: server.Client().Database(database), mongoURI: server.URI(database),
		peers: [2]*forwardtest.Receiver{forwardtest.Start(t), forwardtest.Start(t)},
	}
}

// start runs a file of shipped.Copy in Fluent Bit, with further replacements.
func (s *site) start(path string, plugins []string, replacements ...string) *fluentbittest.FluentBit {
	// Outside a pod there is no service account, so the kubernetes setting gets a kubeconfig, however it is laid out.
	for _, before := range []string{"{", "\n  ", "\n          "} {
		separator := strings.Replace(before, "{", ", ", 1)
		replacements = append(replacements, before+"node_name:", before+"kubeconfig: "+s.kubeconfig+separator+"node_name:")
	}
	path = filepath.Join(shipped.Copy(s, append(replacements,
		"node-1", s.node,
		"/var/lib/sluice", s.root+"/state",
		"/var/log/", s.root+"/log/",
		"mongodb://127.0.0.1:27017/logs", s.mongoURI,
		"database: logs", "database: "+s.database.Name(),
		"127.0.0.1:24225,127.0.0.1:24226", s.peers[0].Addr+","+s.peers[1].Addr,
		"127.0.0.1:2021", s.metricsAddr,
		`":2021"`, s.metricsAddr,
		"0.0.0.0", "127.0.0.1",
		" 2020\n", fmt.Sprintf(" %d\n", s.httpPort),
	)...), path)
	text, err := os.ReadFile(path)
	agent.Must(s, err)
	f := fluentbittest.Start(s, fluentbittest.Options{
		Config: string(text), YAML: filepath.Ext(path) == ".yaml", Dir: filepath.Dir(path),
		Plugins: append(plugins, built(s.T, builder.Plugin)),
		Env:     []string{"MONGO_URI=" + s.mongoURI, "FORWARD_KEY=example", "NAMESPACE=logging", "NODE_NAME=" + s.node},
	})
	agent.Must(s, f.AwaitLog(fluentbittest.Started))
	return f
}

// stop fails the test if Fluent Bit ends badly or has complained of anything unexpected.
func (s *site) stop(f *fluentbittest.FluentBit, expected ...string) {
	s.Helper()
	f.Stop()
	if code := f.ExitCode(); code != 0 {
		s.Errorf("exit status %d", code)
	}
	expected = append(expected,
		"service will shutdown",                              // asked to stop
		"no answer within flush_timeout", agent.ChunkRetried, // a busy machine
	)
	for _, line := range regexp.MustCompile(`.*\[( warn|error)\].*`).FindAllString(f.Log(), -1) {
		if !slices.ContainsFunc(expected, func(text string) bool { return strings.Contains(line, text) }) {
			s.Error(line)
		}
	}
}

// awaitDocuments waits until a collection has exactly count documents, all of which fit the filter.
func (s *site) awaitDocuments(collection string, count int64, filter bson.M) {
	s.Helper()
	counted := func(filter bson.M) int64 {
		n, err := s.database.Collection(collection).CountDocuments(s.Context(), filter)
		agent.Must(s, err)
		return n
	}
	testenv.Eventually(s, "documents in "+collection, func() bool { return counted(bson.M{}) >= count })
	if all, fitting := counted(bson.M{}), counted(filter); all != count || fitting != count {
		sample, _ := s.database.Collection(collection).FindOne(s.Context(), bson.M{}).Raw()
		s.Errorf("%s has %d documents, of which %d fit %v; want %d. One is %s", collection, all, fitting, filter, count, sample)
	}
}

// awaitForwarded returns what the peers have got, once that is count records.
func (s *site) awaitForwarded(count int) []forwardtest.Record {
	s.Helper()
	testenv.Eventually(s, "forwarded records", func() bool { return s.peers[0].Count()+s.peers[1].Count() >= count })
	records := slices.Concat(s.peers[0].Records(), s.peers[1].Records())
	if len(records) != count {
		s.Errorf("the peers have %d records, want %d", len(records), count)
	}
	return records
}

// writePodLog runs a pod with that format label on the site's node, and writes its log as a CRI runtime does.
func (s *site) writePodLog(namespace, format, line string, count int) {
	pod := kubetest.Pod{Node: s.node, Namespace: namespace, Name: format + "-" + s.node, Container: "main", Labels: map[string]string{"format": format}}
	agent.Must(s, s.api.RunPod(pod))
	entry := kubetest.CRILine(time.Now(), "stdout", "F", line) + "\n"
	write(s.T, filepath.Join(s.root, "log", "containers", pod.FileName()), strings.Repeat(entry, count))
}
