package packaging

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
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
}

func newSite(t *testing.T, server *mongotest.Server) *site {
	database := "site" + bson.NewObjectID().Hex()
	return &site{
		T: t, root: t.TempDir(), metricsAddr: testenv.FreeAddr(t), httpPort: testenv.FreePort(t),
		database: server.Client().Database(database), mongoURI: server.URI(database),
		peers: [2]*forwardtest.Receiver{forwardtest.Start(t), forwardtest.Start(t)},
	}
}

// start runs a file of shipped.Copy in Fluent Bit, with further replacements.
func (s *site) start(path string, plugins []string, replacements ...string) *fluentbittest.FluentBit {
	// Outside a pod, the kubernetes filter must be told of its token and of the logs' folder.
	token, tagPrefix := s.root+"/token", "kube"+strings.ReplaceAll(s.root, "/", ".")+".log.containers."
	write(s.T, token, "example")
	path = filepath.Join(shipped.Copy(s, append(replacements,
		"Kube_URL", "Kube_Token_File "+token+"\n    Kube_Tag_Prefix "+tagPrefix+"\n    Kube_URL",
		"kube_url", "kube_token_file: "+token+"\n      kube_tag_prefix: "+tagPrefix+"\n      kube_url",
		"/var/lib/sluice", s.root+"/state",
		"/var/log/", s.root+"/log/",
		"mongodb://127.0.0.1:27017/logs", s.mongoURI,
		"database: logs", "database: "+s.database.Name(),
		"127.0.0.1:24225,127.0.0.1:24226", s.peers[0].Addr+","+s.peers[1].Addr,
		"https://kubernetes.default.svc:443", startKubernetesAPI(s.T),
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
		Env:     []string{"MONGO_URI=" + s.mongoURI, "FORWARD_KEY=example", "NAMESPACE=logging"},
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
		"serviceaccount/namespace", "service will shutdown", // not in a pod; asked to stop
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

// writePodLog writes a container's log as a CRI runtime does.
func (s *site) writePodLog(namespace, pod, line string, count int) {
	name := fmt.Sprintf("%s_%s_main-%s.log", pod, namespace, strings.Repeat("a", 64))
	entry := time.Now().UTC().Format(time.RFC3339Nano) + " stdout F " + line + "\n"
	write(s.T, filepath.Join(s.root, "log", "containers", name), strings.Repeat(entry, count))
}

// startKubernetesAPI answers the kubernetes filter. A namespace's team label is its name, and so is a pod's format label.
func startKubernetesAPI(t *testing.T) (url string) {
	mux := http.NewServeMux()
	describe := func(label string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			name := r.PathValue("name")
			_ = json.NewEncoder(w).Encode(map[string]any{"metadata": map[string]any{"name": name, "labels": map[string]string{label: name}}})
		}
	}
	mux.Handle("GET /api/v1/namespaces/{name}", describe("team"))
	mux.Handle("GET /api/v1/namespaces/{namespace}/pods/{name}", describe("format"))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}
