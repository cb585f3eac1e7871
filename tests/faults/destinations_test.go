package faults

import (
	"encoding/json"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/testenv/fluentbittest"
	"sluice/internal/testenv/forwardtest"
	"sluice/internal/testenv/mongotest"
	"sluice/tests/agent"
)

// destination is a place whose records the ledger can judge.
type destination interface {
	verdict() verdict
}

// peers are Forward peers that share one tally.
type peers struct {
	*tally
	addrs     []string
	receivers []*forwardtest.Receiver
}

// newPeers returns in-process peers, which can misbehave. They do not listen yet.
func (s *scenario) newPeers(count int) *peers {
	p := &peers{tally: s.newTally()}
	for range count {
		receiver := forwardtest.New(s)
		receiver.Sink = func(message forwardtest.Message) {
			for _, record := range message.Records {
				p.note(record)
			}
		}
		p.addrs, p.receivers = append(p.addrs, receiver.Addr), append(p.receivers, receiver)
	}
	return p
}

// healthyPeers returns running peers, which are real Fluent Bits if the host is.
func (s *scenario) healthyPeers(count int) *peers {
	p := s.newPeers(count)
	s.bringUp(p)
	if s.host == agent.FluentBit {
		for i, receiver := range p.receivers {
			p.addrs[i] = fluentbittest.StartPeerInto(s, receiver).Addr
		}
	}
	return p
}

func (s *scenario) bringUp(p *peers) {
	for _, receiver := range p.receivers {
		receiver.Set(forwardtest.Ack)
		receiver.SetDelay(0)
		must(s, receiver.Listen())
	}
}

// output returns the peers' entry in a list of outputs.
func (p *peers) output(name, settings string) string {
	servers, _ := json.Marshal(p.addrs)
	return fmt.Sprintf("{name: %s, type: forward, servers: %s, hash_key: [kubernetes.namespace_name], %s}", name, servers, settings)
}

// database is a real mongod.
type database struct {
	*mongotest.Server
	scenario   *scenario
	collection string
}

func (s *scenario) startDatabase() database { return database{mongotest.Start(s), s, "logs"} }

func (d database) output(name, settings string) string {
	return fmt.Sprintf(`{name: %s, type: mongo, connection_string: "%s", collection: %s, include_tag_key: true, %s}`, name, d.URI("faults"), d.collection, settings)
}

func (d database) verdict() verdict {
	s := d.scenario
	held := s.newTally()
	held.precision = time.Millisecond
	cursor, err := d.Client().Database("faults").Collection(d.collection).Find(s.Context(), bson.M{})
	must(s, err)
	for cursor.Next(s.Context()) {
		var document struct {
			ID         any `bson:"_id"`
			Tag        string
			Time       time.Time
			N          int64
			Kubernetes object
			Rest       object `bson:",inline"`
		}
		must(s, cursor.Decode(&document))
		body := object{"n": document.N, "kubernetes": document.Kubernetes}
		for key, value := range document.Rest {
			body[key] = value
		}
		held.note(forwardtest.Record{Tag: document.Tag, Time: document.Time, Body: body})
	}
	must(s, cursor.Err())
	return held.verdict()
}

// file is a file output's file.
type file struct {
	path     string
	scenario *scenario
}

func (f file) verdict() verdict {
	held := f.scenario.newTally()
	if err := f.addTo(held); err != nil {
		held.altered++
		held.example = err.Error()
	}
	return held.verdict()
}

func (f file) addTo(held *tally) error {
	lines, err := agent.ReadLines(f.path)
	for _, line := range lines {
		if number, ok := line.Record["n"].(json.Number); ok {
			line.Record["n"], _ = number.Int64()
		}
		held.note(forwardtest.Record{Tag: line.Tag, Time: line.Time, Body: line.Record})
	}
	return err
}
