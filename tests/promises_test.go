package tests

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/internal/testenv/forwardtest"
	"sluice/tests/agent"
)

func awaitLogged(t *testing.T, running *agent.Agent, text string, times int) {
	t.Helper()
	must(t, running.Await(fmt.Sprintf("logging %q %d times", text, times), func() bool { return running.Logged(text) >= times }))
}

func TestOnlyAnAckEmptiesTheQueue(t *testing.T) {
	behaviours := map[string]forwardtest.Behaviour{
		"closes": forwardtest.CloseWithoutAck, "silent": forwardtest.Silent,
		"garbage": forwardtest.Garbage, "wrong ack": forwardtest.WrongAck,
	}
	inEachHost(t, func(t *testing.T, host agent.Host) {
		for name, behaviour := range behaviours {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				sick, metrics := forwardtest.Start(t), testenv.FreeAddr(t)
				sick.Set(behaviour)
				running := start(t, host, oneInstance(forwardTo(sick.Addr, "Metrics_Listen "+metrics,
					"Flush_Timeout 1s", "Ack_Response_Timeout 3s", "Recover_Wait 1s")))
				send(t, running, "app", podLogs("shop", 0, 10)...)
				agent.Expect(t, metrics, map[string]int{
					"sluice_output_up":                      0,
					"sluice_queue_records":                  10,
					"sluice_output_delivered_records_total": 0,
					"sluice_output_pending_records":         10,
				})

				sick.Set(forwardtest.Ack)
				agent.Expect(t, metrics, map[string]int{"sluice_queue_records": 0})
				expectSame(t, "records when the queue was empty", numbers(sick.Records()), span(0, 10))
			})
		}
	})
}

// twoOutputs sends everything to a healthy peer and to one that may be down.
func twoOutputs(healthy, sick, settings string) agent.Config {
	return agent.Pipeline(fmt.Sprintf(`%s
outputs:
  - {name: healthy, type: forward, servers: ["%s"]}
  - {name: sick, type: forward, servers: ["%s"], recover_wait: 1s}
`, settings, healthy, sick), "Workers 2")
}

func TestAnOutageRepeatsNothingThatIsDone(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		healthy, sick, metrics := startPeer(t, host), forwardtest.New(t), testenv.FreeAddr(t)
		running := start(t, host, twoOutputs(healthy.Addr, sick.Addr, fmt.Sprintf(`
metrics_listen: %s
throttle:
  default: {group_by: [kubernetes.namespace_name], bucket_size: 15, duration: %s, action: drop}`, metrics, oneWindow)))

		send(t, running, "first", podLogs("shop", 0, 10)...)
		healthy.Await(t, 10)
		agent.Expect(t, metrics, map[string]int{"sluice_output_up output=sick": 0})
		// This empties the bucket, and the records in the queue must not be throttled for it.
		send(t, running, "second", podLogs("shop", 10, 10)...)
		healthy.Await(t, 15)

		must(t, sick.Listen())
		sick.Await(t, 15)
		agent.Expect(t, metrics, map[string]int{
			"sluice_records_in_total":                              20,
			"sluice_quota_records_total result=passed":             15,
			"sluice_records_dropped_total reason=quota":            5,
			"sluice_output_records_total":                          30,
			"sluice_output_delivered_records_total output=healthy": 15,
			"sluice_output_delivered_records_total output=sick":    15,
			"sluice_output_pending_records":                        0,
			"sluice_held_bytes":                                    0,
		})
		finish(t, running, 15, healthy)
		expectSame(t, "records at the healthy peer", numbers(healthy.Records()), span(0, 15))
		expectSame(t, "records at the peer that was down", numbers(sick.Records()), span(0, 15))
	})
}

func TestEqualIsNotDuplicate(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		healthy, sick := startPeer(t, host), forwardtest.New(t)
		running := start(t, host, twoOutputs(healthy.Addr, sick.Addr, ""))
		twins := slices.Repeat(podLogs("shop", 0, 1), 2)

		// Two equal chunks while one output is down.
		send(t, running, "app", twins...)
		healthy.Await(t, 2)
		send(t, running, "app", twins...)
		healthy.Await(t, 4)
		must(t, sick.Listen())
		sick.Await(t, 4)

		// And two more, equal to those, while both work.
		for _, total := range []int{6, 8} {
			send(t, running, "app", twins...)
			sick.Await(t, total)
		}
		finish(t, running, 8, healthy)
		if healthy.Count() != 8 || sick.Count() != 8 {
			t.Errorf("the peers have %d and %d records, want 8 each", healthy.Count(), sick.Count())
		}
	})
}

func TestSlowAckStillCounts(t *testing.T) {
	inEachHost(t, func(t *testing.T, host agent.Host) {
		slow := forwardtest.Start(t)
		slow.SetDelay(1500 * time.Millisecond)
		running := start(t, host, oneInstance(forwardTo(slow.Addr, "Flush_Timeout 200ms")))
		sent := podLogs("shop", 0, 100)
		send(t, running, "app", sent...)
		awaitLogged(t, running, "output works again", 1)
		must(t, running.Stop())

		// The host overwrote the chunk while the write was still under way.
		raw := func(r record) string { return string(forwardtest.Encode(record{Time: r.Time, Body: r.Body})) }
		expectSame(t, "records", each(slow.Records(), raw), each(sent, raw))
		if slow.Seen() != 1 {
			t.Errorf("the peer was sent %d messages, want 1", slow.Seen())
		}
	})
}
