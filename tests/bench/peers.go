package main

import (
	"bytes"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tinylib/msgp/msgp"
)

// ledger notes which numbered records have arrived, at any peer.
type ledger struct {
	arrived atomic.Int64

	mu       sync.Mutex
	seen     []bool
	repeated int
	proofs   []string // text that only the job's own work puts into records
	proven   map[string]int
	failure  error
	// everyRecord is text that each record must hold, and mark precedes its number.
	everyRecord []string
	mark        string
}

func newLedger(j job, records int) *ledger {
	l := &ledger{seen: make([]bool, records), proofs: j.proofs(), proven: map[string]int{}, mark: numberMark}
	if j.node != nil {
		l.mark, l.everyRecord = lineMark, []string{"\xb1pod-template-hash", "\xabcost-center"}
	}
	if j.toFile {
		l.mark = jsonNumberMark
	}
	return l
}

func (l *ledger) checkTag(tag string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !strings.HasPrefix(tag, "tenant.team-") {
		l.failure = fmt.Errorf("records arrived with the tag %q", tag)
	}
}

func (l *ledger) take(entries []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, proof := range slices.Concat(l.proofs, l.everyRecord) {
		l.proven[proof] += bytes.Count(entries, []byte(proof))
	}
	for {
		_, rest, found := bytes.Cut(entries, []byte(l.mark))
		entries = rest
		if !found {
			return
		}
		if number, _ := strconv.ParseUint(string(rest[:numberDigits]), 16, 32); l.seen[number] {
			l.repeated++
		} else {
			l.seen[number] = true
			l.arrived.Add(1)
		}
	}
}

// startPeer acks Forward messages, doing as little as it can since it shares the machine.
func startPeer(l *ledger) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serve(conn, l)
		}
	}()
	return listener, nil
}

func serve(conn net.Conn, l *ledger) {
	defer conn.Close()
	reader := msgp.NewReaderSize(conn, 256<<10)
	var entries bytes.Buffer
	for {
		if _, err := reader.ReadArrayHeader(); err != nil {
			return
		}
		entries.Reset()
		tag, _ := reader.ReadString()
		_, _ = reader.CopyNext(&entries)
		options := map[string]any{}
		if err := reader.ReadMapStrIntf(options); err != nil { // also after an error above
			return
		}
		l.checkTag(tag)
		l.take(entries.Bytes())
		id, _ := options["chunk"].(string)
		if _, err := conn.Write(msgp.AppendMapStrStr(nil, map[string]string{"ack": id})); err != nil {
			return
		}
	}
}
