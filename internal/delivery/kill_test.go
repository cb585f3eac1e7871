package delivery

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/internal/output"
	"sluice/internal/testenv"
)

const victimDir, victimNext = "SLUICE_VICTIM_DIR", "SLUICE_VICTIM_NEXT"

// runVictim plays a host that flushes as fast as it can, into queues so small that they roll over and
// are trimmed all the time. It prints each write's ids, and the number of each chunk that it may forget.
func runVictim(t *testing.T, dir string, next int) {
	r := newRig(t, true)
	r.dir = dir
	for i, f := range []*fake{r.a, r.b} {
		r.settings.Destinations[i].QueueLimit = 64 << 10
		f.set(func(_ context.Context, event output.Event, n int) (output.Result, error) {
			fmt.Printf("wrote %d %d %x\n", i, n, event.ID)
			if rand.N(200) == 0 {
				return output.Refused, output.ErrRefused
			}
			return output.Delivered, nil
		})
	}
	r.start()
	if next < 0 {
		r.must(r.core.Drain(t.Context(), testenv.Patience))
		return
	}
	for deadline := time.Now().Add(testenv.Patience); time.Now().Before(deadline); {
		if r.flush("ab", fmt.Sprint("tag", next%3), span(5*next, 5*next+5)...) {
			fmt.Printf("answered %d\n", next)
			next++
		}
	}
}

func TestKillsLoseNothingAndGiveNoRecordASecondID(t *testing.T) {
	if dir := os.Getenv(victimDir); dir != "" {
		next, _ := strconv.Atoi(os.Getenv(victimNext))
		runVictim(t, dir, next)
		return
	}
	testenv.Slow(t)
	t.Parallel()
	dir, random := filepath.Join(t.TempDir(), "state"), rand.New(rand.NewPCG(1, 1))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	ids, answered := map[string]string{}, 0
	run := func(next, killAfter int) {
		victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), victimDir+"="+dir, fmt.Sprint(victimNext, "=", next))
		out, err := victim.StdoutPipe()
		if err != nil || victim.Start() != nil {
			t.Fatal("cannot start the victim", err)
		}
		for lines := bufio.NewScanner(out); lines.Scan(); {
			switch words := strings.Fields(lines.Text()); {
			case len(words) == 2 && words[0] == "answered":
				answered++
				killAfter--
				if killAfter == 0 {
					time.AfterFunc(time.Duration(random.IntN(500))*time.Microsecond, func() { _ = victim.Process.Kill() })
				}
			case len(words) == 4 && words[0] == "wrote":
				key := words[1] + " " + words[2]
				if earlier, seen := ids[key]; seen && earlier != words[3] {
					t.Errorf("output and record %s had the ids %s and %s", key, earlier, words[3])
				}
				ids[key] = words[3]
			}
		}
		if err := victim.Wait(); err != nil && next < 0 {
			t.Fatal("the last run failed:", err)
		}
	}
	for range 30 {
		run(answered, 1+random.IntN(200))
	}
	run(-1, 0)
	for n := range 2 * 5 * answered {
		if key := fmt.Sprint(n%2, " ", n/2); ids[key] == "" {
			t.Fatalf("output and record %s is lost, of %d chunks", key, answered)
		}
	}
}
