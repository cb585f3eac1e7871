package mongo

import (
	"context"
	"sync/atomic"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// topology is the kind of deployment that an output writes to.
type topology int32

const (
	unknownTopology topology = iota
	standalone
	replicaSet
	sharded
)

// topologyCache asks the server for its topology once. It is safe for concurrent use.
type topologyCache struct{ known atomic.Int32 }

func (c *topologyCache) get(ctx context.Context, database *mongo.Database) (topology, error) {
	if known := topology(c.known.Load()); known != unknownTopology {
		return known, nil
	}
	reply, err := run(ctx, database, bson.D{{Key: "hello", Value: 1}})
	if err != nil {
		return unknownTopology, err
	}
	found := standalone
	role, _ := reply.Lookup("msg").StringValueOK()
	switch {
	case role == "isdbgrid":
		found = sharded
	case !reply.Lookup("setName").IsZero(), !reply.Lookup("isreplicaset").IsZero(), isReplicated(reply):
		found = replicaSet
	}
	c.known.Store(int32(found))
	return found, nil
}

// forget is for a standalone server that has come back from a restart as a member of a replica set.
func (c *topologyCache) forget() { c.known.Store(int32(unknownTopology)) }

// isReplicated reports whether a reply has the cluster's clock in it, which a standalone server lacks.
func isReplicated(reply bson.Raw) bool { return !reply.Lookup("operationTime").IsZero() }
