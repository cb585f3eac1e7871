package mongo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/output"
	"sluice/internal/testenv"
	"sluice/internal/testenv/mongotest"
)

func times(n int) bson.M { return bson.M{"times": n} }

func wantDown(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || errors.Is(err, output.ErrRefused) || !strings.Contains(err.Error(), cause) {
		t.Errorf("want the output down for %q, got %v", cause, err)
	}
}

// replyLoser stands before a server, and closes a connection in place of passing on an insert's reply.
// The server's own fail point closes connections only before it has done anything.
func replyLoser(t *testing.T, server *mongotest.Server, toLose *atomic.Int32) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", server.Addr)
		if err != nil {
			return
		}
		go func() {
			defer upstream.Close()
			_, _ = io.Copy(upstream, client)
		}()
		for reply := make([]byte, 1<<16); ; {
			n, err := upstream.Read(reply)
			if err != nil || strings.Contains(string(reply[:n]), "\x10n\x00") && toLose.Add(-1) >= 0 {
				return
			}
			_, _ = client.Write(reply[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String()
}

func survivesLostReply(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	var toLose atomic.Int32
	through := fmt.Sprintf("nodes: '%s', ", replyLoser(t, server, &toLose))

	toLose.Store(1)
	r, written := db.start(through), numbered(t, 0, 100)
	wantDown(t, r.write(written, "p"), "connection")
	db.wantEachOnce("c", 100)
	r.deliver(written)
	db.wantEachOnce("c", 100)

	toLose.Store(2)
	r.deliver(numbered(t, 100, 100))
	db.wantEachOnce("c", 200)
}

func survivesInterruptedInsert(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	setFailPoint := func(mode any) {
		server.Admin(bson.D{{Key: "configureFailPoint", Value: "failAllInserts"}, {Key: "mode", Value: mode}})
	}
	r, written := db.start("ignore_invalid_record: true"), numbered(t, 0, 1000)
	// The server inserts in groups; this fails every group after the first.
	setFailPoint(bson.M{"skip": 1})
	results, err := r.try(written)
	setFailPoint("off")
	stored := len(db.find("c", bson.M{}))
	if stored == 0 || stored == len(written) || results[stored:] != strings.Repeat("p", len(written)-stored) {
		t.Errorf("%d stored, results %s: %v", stored, results, err)
	}
	check(t, r.write(written, "d"))
	db.wantEachOnce("c", len(written))
}

func makesOneAttempt(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	const networkTimeout = 89
	r, written := db.start("num_retries: 60"), numbered(t, 0, 5)
	failCommand(t, server, "insert", times(1), bson.M{"errorCode": networkTimeout})
	wantDown(t, r.write(written, "p"), "NetworkTimeout")
	check(t, r.write(written, "d"))
	db.wantEachOnce("c", 5)
}

func repeatsOnlyUnansweredCommandInTimeSeries(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	r, written := db.start("timeseries: {}"), numbered(t, 0, commandDocuments+10)
	failCommand(t, server, "insert", bson.M{"skip": 1}, bson.M{"closeConnection": true})
	wantDown(t, r.write(written, strings.Repeat("d", commandDocuments)+strings.Repeat("p", 10)), "connection")
	server.FailCommand("off", nil)
	r.deliver(written[commandDocuments:])
	db.wantEachOnce("c", len(written))
}

func holdsUntilWriteConcernIsMet(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	r, written := db.start(""), numbered(t, 0, 5)
	failCommand(t, server, "insert", times(2), bson.M{"writeConcernError": bson.M{"code": 64, "errmsg": "waiting for replication timed out"}})
	wantDown(t, r.write(written, "p"), "write concern")
	db.wantEachOnce("c", 5)
	wantDown(t, r.write(written, "p"), "write concern") // though now all are duplicates
	check(t, r.write(written, "d"))
	db.wantEachOnce("c", 5)
}

func retriesUnknownErrors(t *testing.T, server *mongotest.Server) {
	r := newPlace(t, server).start("ignore_invalid_record: true")
	for _, code := range []int{1, 2, 8, 13, 8000, 12501, 14031} {
		failCommand(t, server, "insert", "alwaysOn", bson.M{"errorCode": code})
		if err := r.write(numbered(t, 0, 3), "p"); codeOf(err) != code {
			t.Errorf("code %d: %v", code, err)
		}
	}
}

func halvesFailedCommand(t *testing.T, server *mongotest.Server) {
	db := newPlace(t, server)
	const overflow = 15
	// It fails the commands of 8, 4, 2 and 1 documents that hold the first.
	failCommand(t, server, "insert", times(4), bson.M{"errorCode": overflow})
	written := numbered(t, 0, 8)
	check(t, db.start("").write(written, "sddddddd"))
	db.wantCount("c", nil, 8)
	db.wantBytesOf(written[0], "c", isBroken)
}

func returnsAtExit(t *testing.T, server *mongotest.Server) {
	r := newPlace(t, server).start("")
	failCommand(t, server, "insert", "alwaysOn", bson.M{"blockConnection": true, "blockTimeMS": 3000})
	ctx, exit := context.WithCancel(t.Context())
	time.AfterFunc(200*time.Millisecond, exit)
	if err := r.Write(ctx, numbered(t, 0, 1), make([]output.Result, 1)); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestNoServer(t *testing.T) {
	t.Parallel()
	addr := testenv.FreeAddr(t)
	r := start(t, fmt.Sprintf("nodes: '%s', database: logs, collection: $n", addr))
	began := time.Now()
	wantDown(t, r.write(numbered(t, 0, 500), "p"), addr)
	// Retries, or a wait for each collection, would take 30 s and more.
	if took := time.Since(began); took > 20*time.Second {
		t.Errorf("it took %v", took)
	}
}

// underLoad delivers numbered records from two goroutines before, during and after a disturbance.
func underLoad(db place, r *rig, disturb func()) {
	const chunk = 100
	var next, delivered atomic.Int64
	var stop atomic.Bool
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop.Store(true)
	for range 2 {
		writers.Go(func() {
			for !stop.Load() && !db.t.Failed() {
				r.deliver(numbered(db.t, int(next.Add(chunk))-chunk, chunk))
				delivered.Add(1)
			}
		})
	}
	awaitProgress := func() {
		goal := delivered.Load() + 10
		testenv.Eventually(db.t, "more chunks", func() bool { return delivered.Load() >= goal })
	}
	awaitProgress()
	disturb()
	awaitProgress()
	stop.Store(true)
	writers.Wait()
	db.wantEachOnce("c", int(next.Load()))
}

func TestServerKilledAndRestarted(t *testing.T) {
	t.Parallel()
	server := mongotest.Start(t)
	var r *rig
	// Several times, since only some kills fall between a reply and a late write of the journal.
	for range 4 {
		db := newPlace(t, server)
		r = start(t, fmt.Sprintf("url: '%s', collection: c", server.URI(db.Name())))
		underLoad(db, r, func() {
			server.Kill()
			server.Restart()
		})
	}
	r.wantConcern(server.Client(), `{"w":1,"j":true}`)

	t.Run("frozen", func(t *testing.T) {
		server.Process.Signal(syscall.SIGSTOP)
		defer server.Process.Signal(syscall.SIGCONT)
		began := time.Now()
		wantDown(t, r.write(numbered(t, 0, 1), "p"), server.Addr)
		t.Logf("a frozen server was given up after %v", time.Since(began))
	})
}

func TestReplicaSet(t *testing.T) {
	t.Parallel()
	set := mongotest.StartReplicaSet(t, 3)
	db := newPlace(t, set)
	r := start(t, fmt.Sprintf("nodes: '%s', replica_set: %s, read: secondary, database: %s, collection: c, indexes: n",
		strings.Join(set.Addrs(), ","), set.Name, db.Name()))
	underLoad(db, r, func() {
		set.Primary().Kill()
		db.start("collection: other").deliver(numbered(t, 0, 1))
	})
	r.wantConcern(set.Client(), `{"w":"majority"}`)
	wantDown(t, db.start("collection: other, write_concern: 4").write(numbered(t, 1, 1), "p"), "write concern")
}

func TestStandaloneThatJoinsAReplicaSet(t *testing.T) {
	t.Parallel()
	set := mongotest.StartReplicaSet(t, 1)
	db := newPlace(t, set)
	r, written := db.start(""), numbered(t, 0, 5)
	r.topology.known.Store(int32(standalone)) // as it was before its restart
	wantDown(t, r.write(written, "p"), "replica set")
	r.wantConcern(set.Client(), `{"w":"majority"}`)
	check(t, r.write(written, "d"))
	db.wantEachOnce("c", 5)
}
