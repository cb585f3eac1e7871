package faults

import (
	"fmt"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

func TestSoakWithRandomFaults(t *testing.T) {
	s := newScenario(t)
	hashed, single, mongo := s.newPeers(3), s.newPeers(1), s.startDatabase()
	const (
		impatient = "ack_response_timeout: 2s, recover_wait: 1s"
		// The stages run for every record but leave it as it is, so the ledger can still judge it.
		stages = `flush_timeout: 1s
throttle: {default: {group_by: [kubernetes.namespace_name], bucket_size: 100000000, duration: 1s, action: drop}}
processors:
  - {type: parse_json, field: log}
  - {type: fault, if: "n % 997 == 0"}
`
		routes = `routes:
  - {name: first, match: [{namespaces: [tenant-0, tenant-1]}], outputs: [single, archive]}
default_route: {outputs: [single, archive]}`
	)
	// One instance has its queues in memory, and the other on a disk that fills now and then.
	state := s.TempDir()
	instance := func(name string) []string {
		return []string{"Id " + name, "Config_File " + name + ".yaml", "Workers 4"}
	}
	s.agent = built.New(s, s.host, built.RacePlugin, agent.Config{
		Outputs: [][]string{instance("left"), instance("right")},
		Files: map[string]string{
			"left.yaml":  s.pipeline(stages, hashed.output("hashed", impatient+", compress: gzip")),
			"right.yaml": s.pipeline(stages+routes+"\nstate_dir: "+state, single.output("single", impatient), mongo.output("archive", "")),
		},
	})
	s.agent.Env = []string{"GORACE=halt_on_error=1"}
	s.agent.Start(s)

	faults := 0
	run := func(duration time.Duration) {
		stop := s.load(50 * time.Millisecond)
		for end := time.Now().Add(duration); time.Now().Before(end) && s.agent.Running(); faults++ {
			if s.random.IntN(10) == 0 {
				s.setDiskFull(s.random.IntN(2) == 0)
			}
			s.breakSomething(append(hashed.receivers, single.receivers...), mongo)
			time.Sleep(s.between(100*time.Millisecond, time.Second))
		}
		stop()
		s.setDiskFull(false)
		s.bringUp(hashed)
		s.bringUp(single)
		mongo.FailCommand("off", nil)
		s.awaitRest()
	}
	duration := length(20*time.Second, 10*time.Minute)
	run(duration / 4)
	before := s.footprint()
	run(duration * 3 / 4)
	change := s.expectFlat(before, 24)
	agent.Expect(s, s.metricsAddr, map[string]int{
		"sluice_records_in_total":               2 * s.stored(),
		"sluice_output_delivered_records_total": 3 * s.stored(),
		"sluice_output_dropped_records_total":   0,
	})
	must(s, s.agent.Stop())
	if s.agent.Logged("DATA RACE") > 0 {
		s.Errorf("a data race:\n%s", s.agent.LogTail(120))
	}
	s.judge("3 hashed peers", hashed, atLeastOnce, fmt.Sprintf("%v, %d changes of fault, race detector on", duration, faults))
	s.judge("peer", single, atLeastOnce, change)
	s.judge("MongoDB", mongo, exactlyOnce, "")
}

// breakSomething changes one destination, for the worse or back to health.
func (s *scenario) breakSomething(receivers []*forwardtest.Receiver, mongo database) {
	if s.random.IntN(4) == 0 {
		s.breakDatabase(mongo)
		return
	}
	receiver := receivers[s.random.IntN(len(receivers))]
	s.bringUp(&peers{receivers: []*forwardtest.Receiver{receiver}})
	switch s.random.IntN(8) {
	case 0:
		receiver.Stop()
	case 1:
		receiver.SetDelay(s.between(10*time.Millisecond, 3*time.Second))
	case 2, 3:
		misbehaviours := []forwardtest.Behaviour{
			forwardtest.LoseAck, forwardtest.CloseWithoutAck, forwardtest.Silent, forwardtest.Garbage, forwardtest.WrongAck,
		}
		receiver.Set(misbehaviours[s.random.IntN(len(misbehaviours))])
	case 4: // it flaps
		for range 3 {
			receiver.Stop()
			time.Sleep(s.between(10*time.Millisecond, 100*time.Millisecond))
			must(s, receiver.Listen())
			time.Sleep(s.between(10*time.Millisecond, 100*time.Millisecond))
		}
	}
}

func (s *scenario) breakDatabase(mongo database) {
	const notPrimary, shuttingDown = 10107, 91
	failures := []bson.M{
		{"closeConnection": true},
		{"errorCode": notPrimary},
		{"blockConnection": true, "blockTimeMS": 1500},
		// The documents are stored, and the reply says that they may not be.
		{"writeConcernError": bson.M{"code": shuttingDown, "errmsg": "shutting down"}},
	}
	choice := s.random.IntN(2*len(failures) + 1)
	if choice == 2*len(failures) {
		mongo.Kill()
		mongo.Restart()
		return
	}
	failure := failures[choice/2]
	failure["failCommands"] = bson.A{"insert"}
	mongo.FailCommand(bson.M{"times": 1 + s.random.IntN(5)}, failure)
}
