package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sluice/internal/output"
	"sluice/internal/record"
	"sluice/internal/storage/frame"
	"sluice/internal/storage/queue"
)

// source returns an input's i-th piece, which for most is one line.
type source func(i int) string

// corpus is the public test data.
type corpus struct {
	dir                string
	access, kubernetes []string
}

func readCorpus(dir string) (*corpus, error) {
	dir, pathErr := filepath.Abs(dir)
	access, accessErr := os.ReadFile(filepath.Join(dir, "access-log", "access.log"))
	kubernetes, kubernetesErr := os.ReadFile(filepath.Join(dir, "kubernetes", "records.jsonl"))
	lines := func(text []byte) []string { return strings.Split(strings.TrimSpace(string(text)), "\n") }
	return &corpus{dir, lines(access), lines(kubernetes)}, errors.Join(pathErr, accessErr, kubernetesErr)
}

func (c *corpus) accessLine(i int) string { return c.access[i%len(c.access)] }

func (c *corpus) filterRecord(i int) string { return c.kubernetes[i%len(c.kubernetes)] }

// podRecord is a line of one of 48 pods, of which half are nginx and the rest print JSON.
func (c *corpus) podRecord(i int) string {
	pod := i % 48
	app, log := "nginx", c.accessLine(i)
	if pod >= 24 {
		app, log = "shop", c.applicationLine(i)
	}
	return fmt.Sprintf(`{"stream":"stdout","log":%s,"kubernetes":{"pod_name":"%s-7d9c8b6f5d-%05x","namespace_name":"team-%d",`+
		`"pod_id":"5f1b2c3d-9a8b-4c7d-8e6f-%012[3]x","labels":{"app":"%[2]s","pod-template-hash":"7d9c8b6f5d"},"host":"node-1.internal",`+
		`"container_name":"%[2]s","docker_id":"%064[3]x","container_hash":"%[2]s@sha256:%064[3]x","container_image":"%[2]s:1.27"}}`,
		quoted(log), app, pod, pod%8)
}

func (c *corpus) applicationLine(i int) string {
	words := strings.Fields(c.accessLine(i))
	return fmt.Sprintf(`{"time":"2026-01-01T00:00:00.123Z","level":"info","msg":"request served","clientip":%q,"path":%s,`+
		`"status":%s,"duration_ms":%.1f,"trace_id":"%032x","user":{"id":%[5]d,"plan":"team"}}`,
		words[0], quoted(words[6]), words[8], float64(i%997)/10, i)
}

// recordWith makes records of those fields alone, so that reading them costs little beside what is measured.
func (c *corpus) recordWith(keys ...string) source {
	word := func(i, number int) string { return strings.Fields(c.accessLine(i))[number] }
	values := map[string]source{
		"log":    func(i int) string { return quoted(c.accessLine(i)) },
		"json":   func(i int) string { return quoted(c.applicationLine(i)) },
		"ip":     func(i int) string { return quoted(word(i, 0)) },
		"when":   func(i int) string { return quoted(word(i, 3)[1:]) },
		"path":   func(i int) string { return quoted(word(i, 6)) },
		"status": func(i int) string { return word(i, 8) },
		"code":   func(i int) string { return quoted(word(i, 8)) },
		"agent":  func(i int) string { return quoted(strings.Split(c.accessLine(i), `"`)[5]) },
		"level":  func(i int) string { return quoted([]string{"INFO", "debug", "Warn", "info"}[i%4]) },
		"pairs":  numbered(`"level=info id=# status=200 took=12ms msg=\"request served\""`),
		"took":   cycling(200, numbered(`#.5`)),
		"pri":    cycling(192, numbered(`#`)),
		"tags":   numbered(`["web","eu","v#"]`),
		"items":  cycling(200, numbered(`[{"sku":"a","price":5},{"sku":"b","price":20},{"sku":"c","price":#}]`)),

		"kubernetes": cycling(48, numbered(`{"namespace_name":"team-#","pod_name":"web-#","labels":{"app":"web"}}`)),
	}
	return func(i int) string {
		return "{" + joined(len(keys), ",", func(k int) string { return `"` + keys[k] + `":` + values[keys[k]](i) }) + "}"
	}
}

func (c *corpus) containerLine(i int) string {
	return fmt.Sprintf("2026-01-01T00:00:00.%09dZ stdout F %s", i, c.accessLine(i))
}

// longRecord has a log of about that many bytes.
func (c *corpus) longRecord(size int) source {
	return func(i int) string {
		var log strings.Builder
		for ; log.Len() < size; i++ {
			log.WriteString(c.accessLine(i) + " ")
		}
		return `{"log":` + quoted(log.String()) + "}"
	}
}

func nonASCIIRecord(i int) string {
	return fmt.Sprintf(`{"log":"Заказ %d не оплачен: недостаточно средств на счёте. 注文の支払いに失敗しました。残高が不足しています 🙁",`+
		`"user":"Zoë Müller-Ångström","city":"São Paulo","note":"Le paiement a été refusé par la banque du client"}`, i)
}

func escapedRecord(i int) string {
	frames := strings.Repeat(`\n\tat com.example.shop.Cart.total(Cart.java:42)`, 8)
	return fmt.Sprintf(`{"log":"\u001b[31mERROR\u001b[0m \"C:\\shop\\%d\" caf\u00e9 \u6ce8\u6587 \ud83d\ude41%s"}`, i, frames)
}

func nestedRecord(i int) string {
	level := fmt.Sprintf(`{"id":%d,"ratio":0.%d,"ok":true,"list":[1,"two",null],"inner":`, i, i)
	return strings.Repeat(level, 10) + "{}" + strings.Repeat("}", 10)
}

func wideRecord(keys int) source {
	return func(i int) string {
		return "{" + joined(keys, ",", func(key int) string { return fmt.Sprintf(`"field_%d":"value %d"`, key, i+key) }) + "}"
	}
}

// events makes lines of the file output, with that many tags in turn.
func events(records source, tags int) source {
	return func(i int) string {
		return fmt.Sprintf(`{"tag":"kube.%d","time":"2026-01-01T00:00:00.%09dZ","record":%s}`, i%tags, i, records(i))
	}
}

// numbered puts the piece's number in the place of each # in text.
func numbered(text string) source {
	return func(i int) string { return strings.ReplaceAll(text, "#", fmt.Sprint(i)) }
}

func cycling(period int, pieces source) source {
	return func(i int) string { return pieces(i % period) }
}

// headed puts a line before the first piece.
func headed(head string, pieces source) source {
	return func(i int) string {
		if i == 0 {
			return head + "\n" + pieces(i)
		}
		return pieces(i)
	}
}

func joined(count int, separator string, pieces source) string {
	all := make([]string, count)
	for i := range all {
		all[i] = pieces(i)
	}
	return strings.Join(all, separator)
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text) // text always encodes
	return string(encoded)
}

func writeLines(path string, lines source, count int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	for i := range count {
		fmt.Fprintln(w, lines(i))
	}
	return errors.Join(w.Flush(), file.Close())
}

// fillQueue stores records as an agent does whose output is down.
func fillQueue(dir string, records source, count int) error {
	// A build that failed has left records behind.
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	q, err := queue.Open(queue.Options{Dir: dir, Limit: 1 << 40, Memory: new(queue.Budget)})
	if err != nil {
		return err
	}
	defer q.Close()
	const chunkRecords = 500
	var batch record.Batch
	for first := 0; first < count; first += chunkRecords {
		for i := first; i < min(count, first+chunkRecords); i++ {
			body, err := record.AppendFromJSON(nil, []byte(records(i)))
			if err != nil {
				return err
			}
			batch.Read(record.AppendEntry(nil, time.Now(), body), time.Now())
		}
		var chunk []output.Event
		for _, r := range batch.Records {
			chunk = append(chunk, output.Event{Record: r.View(), Tag: record.Tag{Text: "kube"}})
		}
		q.Publish(q.Append(uint64(first+1), frame.Encode(chunk, nil)), 0)
		batch.Reset()
	}
	return nil
}
