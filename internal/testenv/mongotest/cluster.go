package mongotest

import (
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/testenv"
)

// ReplicaSet is a set of mongod servers that elects a new primary within a few seconds.
type ReplicaSet struct {
	Name    string
	Members []*Server

	t      testing.TB
	client *mongo.Client
}

// StartReplicaSet starts a replica set and waits for its primary. One member is enough for
// change streams and retryable writes; a failover takes three.
func StartReplicaSet(t testing.TB, members int, extraArgs ...string) *ReplicaSet {
	t.Helper()
	set := launchReplicaSet(t, "rs0", members, extraArgs...)
	set.initiate()
	set.Primary()
	return set
}

func launchReplicaSet(t testing.TB, name string, members int, extraArgs ...string) *ReplicaSet {
	t.Helper()
	set := &ReplicaSet{Name: name, t: t}
	args := append([]string{
		"--replSet", name, "--oplogSize", "128",
		"--setParameter", "shutdownTimeoutMillisForSignaledShutdown=100",
	}, extraArgs...)
	for range members {
		set.Members = append(set.Members, launchMongod(t, args...))
	}
	set.client = connect(t, options.Client().ApplyURI(set.URI("")))
	return set
}

func (r *ReplicaSet) initiate() {
	r.t.Helper()
	var members bson.A
	for id, member := range r.Members {
		member.awaitListening()
		members = append(members, bson.M{"_id": id, "host": member.Addr})
	}
	r.Members[0].Admin(bson.D{{Key: "replSetInitiate", Value: bson.M{
		"_id":      r.Name,
		"members":  members,
		"settings": bson.M{"electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 500},
	}}})
}

// Addrs returns the members' addresses.
func (r *ReplicaSet) Addrs() []string {
	var addrs []string
	for _, member := range r.Members {
		addrs = append(addrs, member.Addr)
	}
	return addrs
}

// URI returns a connection string for the whole set. The database may be empty.
func (r *ReplicaSet) URI(database string) string {
	return fmt.Sprintf("mongodb://%s/%s?replicaSet=%s", strings.Join(r.Addrs(), ","), database, r.Name)
}

// Client returns a client that follows the primary and is closed with the test.
func (r *ReplicaSet) Client() *mongo.Client { return r.client }

// Primary waits until a running member takes writes, and returns it.
func (r *ReplicaSet) Primary() *Server {
	r.t.Helper()
	var primary *Server
	testenv.Eventually(r.t, "a primary of "+r.Name, func() bool {
		for _, member := range r.Members {
			if member.Process.Running() && member.isWritablePrimary() {
				primary = member
				return true
			}
		}
		return false
	})
	return primary
}

func (s *Server) isWritablePrimary() bool {
	reply, err := s.tryAdmin(bson.D{{Key: "hello", Value: 1}})
	return err == nil && reply.Lookup("isWritablePrimary").Boolean()
}

func (r *ReplicaSet) seedList() string { return r.Name + "/" + strings.Join(r.Addrs(), ",") }

// Sharded is a sharded cluster. Clients talk to Router.
type Sharded struct {
	Router *Server
	Config *ReplicaSet
	Shards []*ReplicaSet // named shard0, shard1, ...
}

// StartSharded starts a config server, the shards (one member each) and a mongos.
func StartSharded(t testing.TB, shards int) *Sharded {
	t.Helper()
	// A change stream through mongos waits for every idle member's next note, by default 10 s apart.
	const briskClock = "--setParameter=periodicNoopIntervalSecs=1"
	cluster := &Sharded{Config: launchReplicaSet(t, "config", 1, "--configsvr", briskClock)}
	for i := range shards {
		cluster.Shards = append(cluster.Shards, launchReplicaSet(t, fmt.Sprint("shard", i), 1, "--shardsvr", briskClock))
	}
	cluster.Config.initiate()
	for _, shard := range cluster.Shards {
		shard.initiate()
	}
	cluster.Config.Primary()
	cluster.Router = launch(t, "mongos", "--configdb", cluster.Config.seedList(),
		"--setParameter", "mongosShutdownTimeoutMillisForSignaledShutdown=100")
	cluster.Router.awaitListening()
	for _, shard := range cluster.Shards {
		shard.Primary()
		cluster.Router.Admin(bson.D{{Key: "addShard", Value: shard.seedList()}})
	}
	return cluster
}
