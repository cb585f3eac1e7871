package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"sluice/internal/testenv"
)

const (
	// window bounds the records that are sent and have not arrived, as a sender with acks would.
	// Without it, memory would measure how far the sender ran ahead.
	window = 16_000
	// floorRate paces the null output, where nothing arrives to be waited for.
	floorRate    = 150_000
	trialTimeout = 5 * time.Minute
	// startUp is left to pass first, since it is not part of the cost per record.
	startUp = 500 * time.Millisecond
)

const (
	floor  = "null"
	native = "native"
	sluice = "sluice"
	// other is the second build of the plugin, which -compare names.
	other = "other"
)

// result is one run's measurements of the whole Fluent Bit process.
type result struct {
	cpuPerRecord float64 // in µs
	perSecond    float64
	peakMiB      float64
}

// agent is a running Fluent Bit with its peers.
type agent struct {
	*testenv.Process
	input  string
	dir    string
	window int // the job's share of window
	ledger *ledger
	stop   []func()
}

func (a *agent) close() { undo(a.stop) }

// undo runs the steps, last first.
func undo(steps []func()) {
	for i := len(steps) - 1; i >= 0; i-- {
		steps[i]()
	}
}

// start launches an agent with a forward input, and waits until that listens.
func (b *bench) start(j job, contender string, records int) (*agent, error) {
	port, release, err := testenv.ReservePort()
	if err != nil {
		return new(agent), err
	}
	a, err := b.launch(j, contender, newLedger(j, records), func(s setup) map[string]string {
		files := map[string]func() map[string]string{floor: s.null, native: s.native, sluice: s.sluice, other: s.sluice}[contender]()
		files["fluent-bit.conf"], files["parsers.conf"] = j.service(port)+files["fluent-bit.conf"], parsers
		return files
	})
	a.input, a.stop = testenv.Loopback(port), append(a.stop, release)
	if err != nil {
		return a, err
	}
	return a, a.AwaitListening(a.input)
}

// launch starts the peers, and Fluent Bit on the files that configure makes. The caller closes the agent, even after an error.
func (b *bench) launch(j job, contender string, l *ledger, configure func(setup) map[string]string) (a *agent, err error) {
	a = &agent{ledger: l, window: window / j.shape.weight()}
	s := setup{job: j, database: filepath.Join(b.data, "maxmind", "GeoIP2-City-Test.mmdb")}
	for range 2 * j.scale {
		listener, err := startPeer(a.ledger)
		if err != nil {
			return a, err
		}
		s.peers, a.stop = append(s.peers, listener.Addr()), append(a.stop, func() { listener.Close() })
	}
	dir, err := os.MkdirTemp("", "sluice-bench")
	if err != nil {
		return a, err
	}
	a.dir, a.stop = dir, append(a.stop, func() { os.RemoveAll(dir) })
	for name, text := range configure(s) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return a, err
		}
	}
	command := exec.Command("fluent-bit", "-c", "fluent-bit.conf")
	command.Dir = dir
	switch contender {
	case sluice:
		command.Args = append(command.Args, "-e", b.plugin)
	case other:
		command.Args = append(command.Args, "-e", b.otherPlugin)
	}
	a.Process, err = testenv.StartProcess(command)
	if err != nil {
		return a, err
	}
	a.stop = append(a.stop, a.Kill)
	return a, nil
}

func (b *bench) recordsOf(j job) int {
	return b.records / j.shape.weight() / recordsPerMessage * recordsPerMessage * j.longer
}

func (b *bench) trial(j job, contender string, corpus []message) (result, error) {
	records := b.recordsOf(j)
	a, err := b.start(j, contender, records)
	defer a.close()
	if err != nil {
		return result{}, err
	}
	if contender == floor {
		started := time.Now().Add(startUp)
		return a.feed(corpus, records, func() int64 {
			return (int64(time.Since(started).Seconds()*floorRate) - window) / int64(j.shape.weight())
		})
	}
	if j.toFile {
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		go a.followFile(ctx)
	}
	r, err := a.feed(corpus, records, a.ledger.arrived.Load)
	if err != nil {
		return result{}, err
	}
	return r, a.ledger.verdict(records)
}

// feed sends the records to an agent that has just started, and measures it until they have arrived.
func (a *agent) feed(corpus []message, records int, arrived func() int64) (result, error) {
	time.Sleep(startUp)
	cpuBefore, started := a.cpu(), time.Now()
	if err := a.send(corpus, records, arrived); err != nil {
		return result{}, fmt.Errorf("%w\n%s", err, a.LogTail(10))
	}
	r := result{perSecond: float64(records) / time.Since(started).Seconds(), peakMiB: a.peakMiB()}
	r.cpuPerRecord = float64((a.cpu() - cpuBefore).Microseconds()) / float64(records)
	return r, nil
}

func (l *ledger) verdict(records int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.repeated > 0 {
		return fmt.Errorf("%d records arrived twice", l.repeated)
	}
	for _, proof := range l.proofs {
		if l.proven[proof] < records/100 {
			return fmt.Errorf("only %d of %d records hold %q", l.proven[proof], records, proof)
		}
	}
	for _, text := range l.everyRecord {
		// Many more would mean that lines were not joined. On a busy machine, time-outs split a few.
		if l.proven[text] < records || l.proven[text] > records+records/100 {
			return fmt.Errorf("%d records were written, and %d arrived with %q", records, l.proven[text], text)
		}
	}
	return l.failure
}

// send numbers and sends the records, and returns when all are acked and have arrived.
func (a *agent) send(corpus []message, records int, arrived func() int64) error {
	conn, err := net.Dial("tcp", a.input)
	if err != nil {
		return err
	}
	defer conn.Close()
	deadline := time.Now().Add(trialTimeout)
	_ = conn.SetDeadline(deadline)
	acked := make(chan error, 1)
	go func() {
		_, err := io.CopyN(io.Discard, conn, int64(records/recordsPerMessage*len("\x81\xa3ack\xa5bench")))
		acked <- err
	}()
	await := func(count int) error {
		for ; arrived() < int64(count); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				return errors.New("records did not arrive")
			}
		}
		return nil
	}
	for sent := 0; sent < records; {
		m := corpus[sent/recordsPerMessage%len(corpus)]
		for _, at := range m.numbers {
			for digit := range numberDigits {
				m.data[at+digit] = "0123456789abcdef"[sent>>(4*(numberDigits-1-digit))&15]
			}
			sent++
		}
		if err := await(sent - a.window); err != nil {
			return err
		}
		if _, err := conn.Write(m.data); err != nil {
			return err
		}
	}
	return errors.Join(await(records), <-acked)
}

// idle returns the share of a core that Fluent Bit uses after some work, with nothing more to do.
func (b *bench) idle(contender string, corpus []message) (float64, error) {
	const warmUp, watched = 100_000, 20 * time.Second
	a, err := b.start(jobs()[0], contender, warmUp)
	defer a.close()
	if err == nil {
		err = a.send(corpus, warmUp, a.ledger.arrived.Load)
	}
	if err != nil {
		return 0, err
	}
	before := a.cpu()
	time.Sleep(watched)
	return float64(a.cpu()-before) / float64(watched), nil
}

// cpu returns the user and system time of all the process's threads.
func (a *agent) cpu() time.Duration {
	// This is the clock that clock_getcpuclockid(3) gives. /proc counts in steps of 10 ms, too coarse for short runs.
	clock := int32(^a.PID()<<3 | 2)
	var spent unix.Timespec
	_ = unix.ClockGettime(clock, &spent) // an agent that has ended fails its run for want of records
	return time.Duration(spent.Nano())
}

func (a *agent) peakMiB() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", a.PID()))
	kib, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	return kib / 1024
}
