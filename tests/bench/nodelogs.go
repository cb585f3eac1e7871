package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"sluice/internal/testenv/kubetest"
)

// lineKind says what a node's containers print, and in which format it is stored.
type lineKind int

const (
	criLines lineKind = iota
	dockerLines
	// longLines are 40 KB of JSON, which the runtime splits in three.
	longLines
	// stackTraces has a Java trace of 30 lines for every tenth record.
	stackTraces
)

// weight is how many plain lines one record stands for, so that all jobs take a like time.
func (k lineKind) weight() int {
	return map[lineKind]int{criLines: 1, dockerLines: 1, longLines: 100, stackTraces: 4}[k]
}

// lineMark precedes each record's number in the printed text. It is not in the fields made from that.
const lineMark = `"seq":"`

// logWriter writes numbered records to container logs.
type logWriter struct {
	kind           lineKind
	accessLines    []string
	records, lines int // written so far
}

func (w *logWriter) appendTo(path string, records int, accessLog bool) error {
	const runtimePiece = 16 << 10
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	format := kubetest.CRILine
	if w.kind == dockerLines {
		format = kubetest.DockerLine
	}
	out := bufio.NewWriter(file)
	for range records {
		for line := range strings.SplitSeq(w.nextRecord(accessLog), "\n") {
			for ; len(line) > runtimePiece; line = line[runtimePiece:] {
				fmt.Fprintln(out, format(time.Now(), "stdout", "P", line[:runtimePiece]))
			}
			fmt.Fprintln(out, format(time.Now(), "stdout", "F", line))
			w.lines++
		}
	}
	return errors.Join(out.Flush(), file.Close())
}

func (w *logWriter) nextRecord(accessLog bool) string {
	number := w.records
	w.records++
	mark := fmt.Sprintf(`%s%0*x"`, lineMark, numberDigits, number)
	accessLine := w.accessLines[number%len(w.accessLines)]
	switch {
	case w.kind == stackTraces && number%10 == 0:
		trace := "java.lang.IllegalStateException: no stock for " + mark
		for frame := range 29 {
			trace += fmt.Sprintf("\n\tat com.example.shop.cart.CartService.step%d(CartService.java:%d)", frame, 40+frame)
		}
		return trace
	case accessLog && w.kind != longLines:
		return accessLine + " " + mark
	case w.kind == longLines:
		var body strings.Builder
		for i := number; body.Len() < 40_000; i++ {
			body.WriteString(strings.NewReplacer(`"`, `'`, `\`, `/`).Replace(w.accessLines[i%len(w.accessLines)]))
		}
		mark += `,"body":"` + body.String() + `"`
	}
	return "{" + mark + "," + applicationLog(number, accessLine)[1:]
}
