package tail_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func TestRestartsRepeatNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.createCapped("filled", "empty")
	s.insert("filled", 9, 1, 0)
	names := []string{"filled", "empty", "missing"}
	config := service() + s.tail("filled", "Id_Store_File state/filled") + s.tail("empty", "Id_Store_Collection positions") +
		s.tail("missing", "Id_Store_Collection positions") + s.forward()
	insert := func(id int) {
		for _, name := range names {
			s.insert(name, id, 1, 0)
		}
	}
	expect := func(ids ...string) {
		t.Helper()
		for _, name := range names {
			s.expect(name, ids...)
		}
	}

	agent := s.start(config)
	s.createCapped("missing")
	insert(5)
	expect("5")
	stopCleanly(t, agent)

	insert(3)
	agent = s.start(config)
	expect("5", "3")

	s.server.Restart()
	insert(1)
	expect("5", "3", "1")
	stopCleanly(t, agent)
}

// write inserts a steady flow until the function that it returns is called, which gives the count.
func (s *site) write(name string, perStep int) (stop func() int) {
	done, total := make(chan struct{}), make(chan int)
	go func() {
		for count := 0; ; count += perStep {
			select {
			case <-done:
				total <- count
				return
			case <-time.After(50 * time.Millisecond):
				s.insert(name, -count, perStep, 200)
			}
		}
	}()
	stop = sync.OnceValue(func() int {
		close(done)
		return <-total
	})
	s.t.Cleanup(func() { stop() })
	return stop
}

func (s *site) awaitMore(tag string) {
	s.t.Helper()
	s.await(tag, len(s.received(tag))+1)
}

func TestStopsAndReloadsUnderLoadRepeatNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.createCapped("web")
	config := service() + s.tail("web", "Id_Store_File position") + s.forward()
	agent := s.start(config)
	stopWriting := s.write("web", 100)
	for round := range 4 {
		s.awaitMore("web")
		time.Sleep(time.Duration(round) * 230 * time.Millisecond) // to meet each phase of a poll
		stopCleanly(t, agent)
		agent = s.start(config)
		s.awaitMore("web")
		reload(t, agent)
	}
	s.expectOnce("web", stopWriting())
}

func TestKillsSkipNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.createCapped("web")
	config := service() + s.tail("web", "Id_Store_File position") + s.forward()
	saved := func() string {
		text, err := os.ReadFile(filepath.Join(s.dir, "position"))
		if err != nil || !json.Valid(text) {
			t.Fatalf("the position is %q, %v", text, err)
		}
		return string(text)
	}

	agent := s.start(config)
	stopWriting := s.write("web", 100)
	agent.Kill()
	for range 2 {
		before := saved()
		agent = s.start(config)
		must(t, agent.Await("a new position", func() bool { return saved() != before }))
		agent.Kill()
	}
	total := stopWriting()
	delivered := len(s.received("web"))
	s.start(config)
	s.awaitAll("web", total)
	s.await("web", delivered+1)
	for _, id := range s.received("web")[delivered:] {
		if id == "0" {
			t.Fatal("after a kill it began again with the first document")
		}
	}
}
