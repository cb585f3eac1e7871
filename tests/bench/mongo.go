package main

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/testenv"
	"sluice/internal/testenv/mongotest"
)

// countInterval is short beside the time that MongoDB takes to store a window of records.
const countInterval = 20 * time.Millisecond

func mongoJobs() []job {
	return []job{
		{name: "mongo", workers: 1, scale: 1, longer: 1, collection: "logs"},
		{name: "mongo-interleaved", shape: shape{interleaved: true}, workers: 1, scale: 1, longer: 1, collection: "logs"},
		{name: "mongo-by-namespace", workers: 1, scale: 1, longer: 1, collection: "$kubernetes['namespace_name']"},
	}
}

// mongoTrials runs a job's contenders against one mongod.
type mongoTrials struct {
	*bench
	job      job
	corpus   []message
	database *mongo.Database
	stop     []func()
}

// prepareMongo starts the server. The caller closes the result, even after an error.
func (b *bench) prepareMongo(j job, corpus []message) (*mongoTrials, error) {
	m := &mongoTrials{bench: b, job: j, corpus: corpus}
	dir, err := os.MkdirTemp("", "sluice-bench-mongo")
	if err != nil {
		return m, err
	}
	m.stop = append(m.stop, func() { os.RemoveAll(dir) })
	port, release, err := testenv.ReservePort()
	if err != nil {
		return m, err
	}
	m.stop = append(m.stop, release)
	server, err := mongotest.Launch(dir, port)
	if err != nil {
		return m, err
	}
	m.stop = append(m.stop, server.Kill)
	m.job.mongoURI = "mongodb://" + testenv.Loopback(port) + "/bench"
	client, err := mongo.Connect(options.Client().ApplyURI(m.job.mongoURI))
	if err != nil {
		return m, err
	}
	m.stop = append(m.stop, func() { _ = client.Disconnect(context.Background()) })
	m.database = client.Database("bench")
	return m, server.AwaitListening(testenv.Loopback(port))
}

func (m *mongoTrials) close() { undo(m.stop) }

func (s setup) sluiceIntoMongo() map[string]string {
	return map[string]string{
		"sluice.yaml":     fmt.Sprintf("outputs: [{type: mongo, connection_string: %q, collection: %q}]\n", s.mongoURI, s.collection),
		"fluent-bit.conf": fmt.Sprintf("[OUTPUT]\n    Name sluice\n    Match *\n    Config_File sluice.yaml\n    Workers %d\n", s.workers),
	}
}

func (m *mongoTrials) trial(contender string) (result, error) {
	if contender == floor {
		return m.bench.trial(m.job, contender, m.corpus)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if err := m.database.Drop(ctx); err != nil {
		return result{}, err
	}
	records := m.recordsOf(m.job)
	a, err := m.start(m.job, contender, records)
	defer a.close()
	if err != nil {
		return result{}, err
	}
	counting, stopCounting := context.WithCancel(ctx)
	go m.keepCounting(counting, &a.ledger.arrived)
	r, err := a.feed(m.corpus, records, a.ledger.arrived.Load)
	stopCounting()
	if err != nil {
		return result{}, err
	}
	return r, m.verdict(ctx, records)
}

// keepCounting reads the number of stored documents from the database's statistics, which takes no scan.
func (m *mongoTrials) keepCounting(ctx context.Context, stored *atomic.Int64) {
	for ctx.Err() == nil {
		var stats struct{ Objects int64 }
		err := m.database.RunCommand(ctx, bson.D{{Key: "dbStats", Value: 1}}).Decode(&stats)
		if err == nil { // a server that keeps failing fails the run for want of records
			stored.Store(stats.Objects)
		}
		time.Sleep(countInterval)
	}
}

// verdict checks that each record is stored once.
func (m *mongoTrials) verdict(ctx context.Context, records int) error {
	collections, err := m.database.ListCollectionNames(ctx, bson.D{})
	if err != nil {
		return err
	}
	documents := 0
	numbers := make(map[string]bool, records)
	for _, name := range collections {
		found, err := m.database.Collection(name).Find(ctx, bson.M{"seq": bson.M{"$type": "string"}}, options.Find().SetProjection(bson.M{"seq": 1}))
		if err != nil {
			return err
		}
		for found.Next(ctx) {
			documents++
			numbers[found.Current.Lookup("seq").StringValue()] = true
		}
		if found.Err() != nil {
			return found.Err()
		}
	}
	if documents != records || len(numbers) != records {
		return fmt.Errorf("%d records were sent, and %d of them are stored in %d documents", records, len(numbers), documents)
	}
	return nil
}
