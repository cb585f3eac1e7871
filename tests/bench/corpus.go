package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

const (
	pods              = 48
	namespaces        = 8
	recordsPerMessage = 100
	corpusMessages    = 5 * pods
	// numberMark precedes each record's number, in eight hexadecimal digits, wherever the record goes.
	numberMark   = "\xa3seq\xa8"
	numberDigits = 8
)

// shape says what the records hold and how they are tagged.
type shape struct {
	interleaved bool // all pods under one tag, in turn, instead of a tag and a run for each
	json        bool // the log is an application's JSON instead of an access-log line
	// Each of these has ten times as many: pods and so tags, keys in a record, or bytes in a record.
	moreTags, moreKeys, moreBytes bool
}

// weight is about how many usual records one of this shape is worth. A run has that many times fewer.
func (s shape) weight() int {
	if s.moreKeys || s.moreBytes {
		return 10
	}
	return 1
}

// message is one Forward message, sent many times with fresh numbers written at its offsets.
type message struct {
	data    []byte
	numbers []int
}

// newCorpus makes messages from the lines of an access log.
func newCorpus(lines []string, s shape) ([]message, error) {
	pods := pods
	if s.moreTags {
		pods *= 10
	}
	corpus := make([]message, max(corpusMessages, pods))
	for m := range corpus {
		tag := fmt.Sprintf("kube.%s", podName(m%pods))
		if s.interleaved {
			tag = "kube.all"
		}
		var entries []byte
		for i := m * recordsPerMessage; i < (m+1)*recordsPerMessage; i++ {
			pod, log := m%pods, lines[i%len(lines)]
			if s.interleaved {
				pod = i % pods
			}
			if s.json {
				log = applicationLog(i, log)
			}
			text := podRecord(pod, log)
			if s.moreBytes {
				text = podRecord(pod, strings.Repeat(log, 1+9*len(text)/len(log)))
			}
			if s.moreKeys {
				text = withMoreKeys(text, i)
			}
			body, err := record.AppendFromJSON(nil, text)
			if err != nil {
				return nil, err
			}
			entries = record.AppendEntry(entries, time.Now(), body)
		}
		data := msgp.AppendString(msgp.AppendArrayHeader(nil, 3), tag)
		data = msgp.AppendMapStrStr(msgp.AppendBytes(data, entries), map[string]string{"chunk": "bench"})
		corpus[m].data = data
		for at := 0; len(corpus[m].numbers) < recordsPerMessage; {
			at += bytes.Index(data[at:], []byte(numberMark)) + len(numberMark)
			corpus[m].numbers = append(corpus[m].numbers, at)
		}
	}
	return corpus, nil
}

func podName(pod int) string { return fmt.Sprintf("web-%d-7d9c8b6f5d-%05x", pod/namespaces, pod*7919) }

// podRecord has the keys of the kubernetes filter's output, in its order.
func podRecord(pod int, log string) []byte {
	quoted, _ := json.Marshal(log) // text always encodes
	return fmt.Appendf(nil, `{"stream":"stdout","log":%s,"seq":"00000000","kubernetes":{"pod_name":%q,"namespace_name":"team-%d",`+
		`"pod_id":"5f1b2c3d-9a8b-4c7d-8e6f-%012x","labels":{"app":"web-%d","pod-template-hash":"7d9c8b6f5d"},`+
		`"host":"node-1.internal","container_name":"nginx","docker_id":"%064x",`+
		`"container_hash":"nginx@sha256:%064x","container_image":"nginx:1.27"}}`,
		quoted, podName(pod), pod%namespaces, pod, pod/namespaces, pod, 27)
}

// withMoreKeys gives a podRecord, which has 15 keys at all levels, ten times as many.
func withMoreKeys(podRecord []byte, i int) []byte {
	text := []byte{'{'}
	for key := range 9 * 15 {
		text = fmt.Appendf(text, `"attribute_%d":"value-%d",`, key, i*key)
	}
	return append(text, podRecord[1:]...)
}

func applicationLog(i int, accessLine string) string {
	fields := strings.Fields(accessLine)
	text, _ := json.Marshal(map[string]any{ // these types always encode
		"time": "2026-01-01T00:00:00.123Z", "level": "info", "msg": "request served", "clientip": fields[0], "path": fields[6],
		"status": 200, "duration_ms": float64(i%997) / 10, "trace_id": fmt.Sprintf("%032x", i), "user": map[string]any{"id": i, "plan": "team"},
	})
	return string(text)
}
