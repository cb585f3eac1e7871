// Package mongotest starts real MongoDB servers on loopback. They end with the test that started them.
package mongotest

import (
	"context"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/testenv"
)

// Server is one mongod or mongos.
type Server struct {
	Addr string // 127.0.0.1:port
	Port int
	// Process is the current run; Restart replaces it.
	Process *testenv.Process

	t       testing.TB
	program string
	args    []string
	client  *mongo.Client
}

// Start starts a standalone mongod with fail points enabled, and waits until it listens.
func Start(t testing.TB, extraArgs ...string) *Server {
	t.Helper()
	s := launchMongod(t, extraArgs...)
	s.awaitListening()
	return s
}

// Launch starts the mongod on PATH for a program that is no test. The caller waits until it listens, and ends it.
func Launch(dir string, port int) (*testenv.Process, error) {
	return testenv.StartProcess(exec.Command("mongod", append(serverArgs(port), storageArgs(dir)...)...))
}

func serverArgs(port int) []string {
	return []string{
		"--bind_ip", "127.0.0.1", "--port", strconv.Itoa(port), "--nounixsocket", "--quiet",
		"--setParameter", "enableTestCommands=1",
		"--setParameter", "diagnosticDataCollectionEnabled=false",
	}
}

func storageArgs(dir string) []string {
	return []string{"--dbpath", dir, "--wiredTigerCacheSizeGB", "0.25"}
}

func launchMongod(t testing.TB, extraArgs ...string) *Server {
	t.Helper()
	return launch(t, "mongod", append(storageArgs(t.TempDir()), extraArgs...)...)
}

func launch(t testing.TB, name string, extraArgs ...string) *Server {
	t.Helper()
	port := testenv.FreePort(t)
	s := &Server{Addr: testenv.Loopback(port), Port: port, t: t, program: program(t, name)}
	s.args = append(serverArgs(port), extraArgs...)
	s.run()
	t.Cleanup(s.Kill)
	s.client = connect(t, options.Client().SetHosts([]string{s.Addr}).SetDirect(true))
	return s
}

func (s *Server) run() {
	s.t.Helper()
	process, err := testenv.StartProcess(exec.Command(s.program, s.args...))
	check(s.t, err)
	s.Process = process
}

func (s *Server) awaitListening() {
	s.t.Helper()
	check(s.t, s.Process.AwaitLog("Waiting for connections"))
}

// URI returns a connection string for this server, without credentials. The database may be empty.
func (s *Server) URI(database string) string { return "mongodb://" + s.Addr + "/" + database }

// Client returns a direct client that is closed with the test and survives restarts.
func (s *Server) Client() *mongo.Client { return s.client }

// Stop shuts the server down cleanly and keeps its data.
func (s *Server) Stop() {
	s.t.Helper()
	check(s.t, s.Process.Terminate())
}

// Kill ends the server as kill -9 does and keeps its data.
func (s *Server) Kill() { s.Process.Kill() }

// Restart starts the server again on the same port and data, stopping it first if it runs.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.run()
	s.awaitListening()
}

// Admin runs a command in the admin database, and fails the test if it fails.
func (s *Server) Admin(command bson.D) bson.Raw {
	s.t.Helper()
	reply, err := s.tryAdmin(command)
	check(s.t, err)
	return reply
}

func (s *Server) tryAdmin(command bson.D) (bson.Raw, error) {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	return s.client.Database("admin").RunCommand(ctx, command).Raw()
}

// FailCommand sets the failCommand fail point. mode is "alwaysOn", "off" or bson.M{"times": n};
// data holds failCommands with errorCode, closeConnection, writeConcernError or the like.
func (s *Server) FailCommand(mode any, data bson.M) {
	s.t.Helper()
	command := bson.D{{Key: "configureFailPoint", Value: "failCommand"}, {Key: "mode", Value: mode}}
	if data != nil {
		command = append(command, bson.E{Key: "data", Value: data})
	}
	s.Admin(command)
}

func connect(t testing.TB, settings *options.ClientOptions) *mongo.Client {
	t.Helper()
	client, err := mongo.Connect(settings.SetServerSelectionTimeout(testenv.Patience))
	check(t, err)
	t.Cleanup(func() {
		// The server may be gone, and then there is nobody to take leave of.
		ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
		defer cancel()
		_ = client.Disconnect(ctx)
	})
	return client
}
