package mongoconn

import (
	"slices"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/address"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"
)

func TestWritesGoToThePrimaryOrANearMongos(t *testing.T) {
	server := func(name string, kind description.ServerKind, milliseconds time.Duration) description.Server {
		return description.Server{Addr: address.Address(name), Kind: kind, AverageRTT: milliseconds * time.Millisecond}
	}
	primary := server("primary", description.ServerKindRSPrimary, 90)
	secondary := server("secondary", description.ServerKindRSSecondary, 1)
	down := server("down", description.Unknown, 0)
	near := server("near", description.ServerKindMongos, 20)
	farther := server("farther", description.ServerKindMongos, 35)
	far := server("far", description.ServerKindMongos, 36)
	for _, c := range []struct {
		kind          description.TopologyKind
		servers, want []description.Server
	}{
		{description.TopologyKindSingle, []description.Server{secondary}, []description.Server{secondary}},
		{description.TopologyKindReplicaSetWithPrimary, []description.Server{secondary, primary, down}, []description.Server{primary}},
		{description.TopologyKindReplicaSetNoPrimary, []description.Server{secondary, down}, nil},
		{description.TopologyKindSharded, []description.Server{far, down, farther, near}, []description.Server{farther, near}},
	} {
		got, err := nearestWritable(localThreshold).SelectServer(description.Topology{Kind: c.kind}, c.servers)
		if err != nil || !slices.EqualFunc(got, c.want, func(a, b description.Server) bool { return a.Addr == b.Addr }) {
			t.Errorf("%v: got %v and error %v, want %v", c.kind, got, err, c.want)
		}
	}
}
