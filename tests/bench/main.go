// Command bench measures sluice against Fluent Bit's own filters, in the fluent-bit on PATH.
// docs/performance.md describes the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"sluice/internal/testenv/kubetest"
)

type bench struct {
	plugin, otherPlugin, data string
	records, rounds           int
	contenders                string
	quietTime                 time.Duration

	cluster  *kubetest.Cluster // nil until a node job runs
	podsMade int
}

// standing is one job's medians, by contender.
type standing struct {
	job     job
	medians map[string]result
}

func main() {
	var b bench
	flag.StringVar(&b.plugin, "plugin", "bin/out_sluice.so", "the plugin")
	flag.StringVar(&b.otherPlugin, "compare", "", "another build of the plugin, which runs in turn as the contender other")
	flag.StringVar(&b.contenders, "contenders", "null,native,other,sluice", "the contenders to run")
	flag.StringVar(&b.data, "data", "../shared/data", "the public test data")
	flag.IntVar(&b.records, "records", 960_000, "records in each run")
	flag.IntVar(&b.rounds, "rounds", 5, "runs of each contender, in turn")
	flag.DurationVar(&b.quietTime, "quiet", 20*time.Second, "how long each run on a quiet node is measured")
	only := flag.String("jobs", "", "a regular expression that chooses jobs by name, idle among them")
	chart := flag.String("chart", "", "a file to draw the results in, as SVG")
	flag.Parse()
	err := b.run(*only, *chart)
	if b.cluster != nil {
		b.cluster.Close()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(only, chart string) error {
	version, err := exec.Command("fluent-bit", "--version").Output()
	chosen, badPattern := regexp.Compile(only)
	err = errors.Join(err, badPattern)
	if err != nil {
		return err
	}
	b.plugin, _ = filepath.Abs(b.plugin)
	if b.otherPlugin != "" {
		b.otherPlugin, _ = filepath.Abs(b.otherPlugin)
	}
	b.data, _ = filepath.Abs(b.data)
	text, err := os.ReadFile(filepath.Join(b.data, "access-log", "access.log"))
	if err != nil {
		return err
	}
	accessLog := strings.Split(strings.TrimSpace(string(text)), "\n")
	corpus, err := newCorpus(accessLog, shape{})
	if err != nil {
		return err
	}
	size := 0
	for _, m := range corpus {
		size += len(m.data)
	}
	fmt.Printf("%s; %d records of %d bytes a run; medians of %d rounds\n\n", strings.SplitN(string(version), "\n", 2)[0], b.records, size/corpusMessages/recordsPerMessage, b.rounds)
	fmt.Printf("%-22s %-7s %13s %15s %10s %9s %16s\n", "job", "", "CPU µs/record", "(least, most)", "records/s", "peak MiB", "native CPU/this")
	var standings []standing
	for _, j := range jobs() {
		if chosen.MatchString(j.name) {
			s, err := b.measure(j, accessLog)
			if err != nil {
				return err
			}
			standings = append(standings, s)
		}
	}
	for _, contender := range b.choose(native, sluice) {
		if chosen.MatchString("idle") {
			share, err := b.idle(contender, corpus)
			if err != nil {
				return err
			}
			fmt.Printf("%-22s %-7s %.2f%% of a core\n", "idle", contender, 100*share)
		}
	}
	if chart == "" {
		return nil
	}
	return os.WriteFile(chart, draw(standings), 0o644)
}

func (b *bench) measure(j job, accessLog []string) (standing, error) {
	s := standing{j, map[string]result{}}
	trial, cleanUp, err := b.prepare(j, accessLog)
	defer cleanUp()
	if err != nil {
		return s, err
	}
	contenders := b.choose(sluice)
	if j.native {
		contenders = b.choose(floor, native, sluice)
	} else if j.collection != "" {
		contenders = b.choose(floor, sluice)
	}
	cpu, rate, memory := map[string][]float64{}, map[string][]float64{}, map[string][]float64{}
	for range max(b.rounds/j.longer, 1) {
		for _, c := range contenders {
			r, err := trial(c)
			if err != nil {
				return s, fmt.Errorf("%s, %s: %w", j.name, c, err)
			}
			cpu[c], rate[c], memory[c] = append(cpu[c], r.cpuPerRecord), append(rate[c], r.perSecond), append(memory[c], r.peakMiB)
		}
	}
	for _, c := range contenders {
		r := result{median(cpu[c]), median(rate[c]), median(memory[c])}
		s.medians[c] = r
		perSecond, ratio := fmt.Sprintf("%.0f", r.perSecond), ""
		if c == floor {
			perSecond = "paced"
		}
		if j.node != nil && j.node.quiet {
			perSecond = fmt.Sprintf("%.2f%% core", r.cpuPerRecord*r.perSecond/1e4)
		}
		if cpu[native] != nil {
			ratio = fmt.Sprintf("%.2f", median(cpu[native])/r.cpuPerRecord)
		}
		spread := fmt.Sprintf("(%.2f, %.2f)", slices.Min(cpu[c]), slices.Max(cpu[c]))
		fmt.Printf("%-22s %-7s %13.2f %15s %10s %9.0f %16s\n", j.name, c, r.cpuPerRecord, spread, perSecond, r.peakMiB, ratio)
	}
	if cpu[other] != nil && cpu[sluice] != nil {
		fmt.Printf("%-22s sluice takes %.2f times the CPU of the other build\n", j.name, median(cpu[sluice])/median(cpu[other]))
	}
	return s, nil
}

// prepare makes a job's input, and returns the function that runs a contender on it once.
func (b *bench) prepare(j job, accessLog []string) (trial func(contender string) (result, error), cleanUp func(), err error) {
	if j.node != nil {
		n, err := b.prepareNode(j, accessLog)
		return n.trial, func() { os.RemoveAll(n.dir) }, err
	}
	corpus, err := newCorpus(accessLog, j.shape)
	if err == nil && j.collection != "" {
		m, err := b.prepareMongo(j, corpus)
		return m.trial, m.close, err
	}
	return func(contender string) (result, error) { return b.trial(j, contender, corpus) }, func() {}, err
}

// choose returns those of a job's contenders that the flags ask for, with the other build if there is one.
func (b *bench) choose(contenders ...string) []string {
	if b.otherPlugin != "" {
		contenders = append(contenders, other)
	}
	wanted := strings.Split(b.contenders, ",")
	return slices.DeleteFunc(contenders, func(c string) bool { return !slices.Contains(wanted, c) })
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
