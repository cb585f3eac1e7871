//go:build cpuprofile

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"
)

// A build with the tag cpuprofile writes what `make pgo` merges. The benchmark kills its agents, so each
// second of the profile gets a file of its own.
func init() {
	go func() {
		for second := 0; ; second++ {
			path := filepath.Join(os.Getenv("SLUICE_PROFILES"), fmt.Sprintf("%d-%d.prof", os.Getpid(), second))
			if err := profileOneSecond(path); err != nil {
				fmt.Fprintln(os.Stderr, "sluice: profiling:", err)
				return
			}
		}
	}()
}

func profileOneSecond(path string) error {
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil {
		return err
	}
	time.Sleep(time.Second)
	pprof.StopCPUProfile()
	return os.WriteFile(path, profile.Bytes(), 0o600)
}
