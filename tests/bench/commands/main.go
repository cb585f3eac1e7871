// Command commands measures the CPU time and peak memory of the sluice command, one job at a time.
// docs/performance.md describes the method.
package main

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The files of a job, in the folder where it runs.
const (
	pipelineFile = "pipeline.yaml"
	baselineFile = "baseline.yaml"
	inputFile    = "input"
	outputFile   = "out.jsonl"
	queueFolder  = "queue"
)

type bench struct {
	builds []string
	rounds int
	dir    string
}

// sample is what one run cost.
type sample struct {
	cpu     time.Duration
	peakKiB int64
}

func main() {
	build := flag.String("sluice", "bin/sluice", "the command")
	others := flag.String("compare", "", "other builds of the command, with commas between them, which run in turn")
	data := flag.String("data", "../shared/data", "the public test data")
	rounds := flag.Int("rounds", 5, "runs of each build")
	only := flag.String("jobs", "", "a regular expression that chooses jobs by name")
	keep := flag.Bool("keep", false, "leave the last job's files, for profiling")
	flag.Parse()
	b := bench{builds: strings.Split(strings.TrimSuffix(*build+","+*others, ","), ","), rounds: max(*rounds, 1)}
	if err := b.run(*data, *only, *keep); err != nil {
		fmt.Fprintln(os.Stderr, "commands:", err)
		os.Exit(1)
	}
}

func (b *bench) run(data, only string, keep bool) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	c, err := readCorpus(data)
	if err != nil {
		return err
	}
	b.dir, err = os.MkdirTemp("", "sluice-commands")
	if err != nil {
		return err
	}
	if keep {
		defer fmt.Println("The files are in", b.dir)
	} else {
		defer os.RemoveAll(b.dir)
	}
	fmt.Println("µs of CPU for each unit: median (least, most); and peak memory")
	printRow("job", "units", b.builds)
	for _, j := range allJobs(c) {
		if !chosen.MatchString(j.name) {
			continue
		}
		cells, err := b.measure(j)
		if err != nil {
			return fmt.Errorf("%s: %w", j.name, err)
		}
		printRow(j.name, fmt.Sprint(j.units()), cells)
	}
	return nil
}

func printRow(name, units string, cells []string) {
	row := fmt.Sprintf("%-30s %8s", name, units)
	for _, cell := range cells {
		row += fmt.Sprintf("  %-36s", cell)
	}
	fmt.Println(strings.TrimSpace(row))
}

// measure returns a cell of the table for each build. Only the first build must have the job's features.
func (b *bench) measure(j job) (cells []string, err error) {
	err = errors.Join(
		os.WriteFile(filepath.Join(b.dir, pipelineFile), []byte(j.pipeline), 0o600),
		os.WriteFile(filepath.Join(b.dir, baselineFile), []byte(j.baseline), 0o600),
		writeLines(filepath.Join(b.dir, inputFile), j.input, j.count),
	)
	if err != nil {
		return nil, err
	}
	samples := make([][]sample, len(b.builds))
	for range b.rounds {
		for i, build := range b.builds {
			s, err := b.runJob(build, j)
			if err == nil {
				samples[i] = append(samples[i], s)
			} else if i == 0 {
				return nil, err
			}
		}
	}
	for _, ofBuild := range samples {
		cells = append(cells, summary(ofBuild, j.units()))
	}
	return cells, nil
}

func summary(samples []sample, units int) string {
	if len(samples) == 0 {
		return "fails"
	}
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.cpu, b.cpu) })
	micros := func(s sample) string {
		each := s.cpu.Seconds() * 1e6 / float64(units)
		if each >= 100 {
			return fmt.Sprintf("%.0f", each)
		}
		return fmt.Sprintf("%.2f", each)
	}
	median := samples[len(samples)/2]
	return fmt.Sprintf("%s (%s, %s) %d MiB", micros(median), micros(samples[0]), micros(samples[len(samples)-1]), median.peakKiB>>10)
}

func (b *bench) runJob(build string, j job) (sample, error) {
	if strings.HasSuffix(j.command, queueFolder) {
		if err := fillQueue(filepath.Join(b.dir, queueFolder), j.input, j.count); err != nil {
			return sample{}, err
		}
	}
	s, err := b.runCommand(build, j.command)
	if err != nil {
		return s, err
	}
	var baseline sample
	if j.baseline != "" {
		baseline, err = b.runCommand(build, strings.ReplaceAll(j.command, pipelineFile, baselineFile))
	} else if j.lessStart {
		baseline, err = b.runCommand(build, strings.ReplaceAll(j.command, inputFile, os.DevNull))
	}
	s.cpu -= baseline.cpu
	return s, err
}

// runCommand discards standard output. Linux starts a child's peak memory at its parent's, so this
// program holds no input in memory.
func (b *bench) runCommand(build, arguments string) (sample, error) {
	defer os.Remove(filepath.Join(b.dir, outputFile)) //nolint:errcheck // most jobs write none
	build, err := filepath.Abs(build)
	if err != nil {
		return sample{}, err
	}
	var stderr bytes.Buffer
	cmd := exec.Command(build, strings.Fields(arguments)...)
	cmd.Dir = b.dir
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return sample{}, fmt.Errorf("%w: %.500s", err, &stderr)
	}
	state := cmd.ProcessState
	return sample{state.UserTime() + state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss}, nil
}
