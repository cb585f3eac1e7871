package tail_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/testenv"
	"sluice/internal/testenv/fluentbittest"
)

// The sort of docs/mongo.md, on lines that are 300 ns apart, through two workers, an outage and a kill.
func TestPodLogReadsBackInOrder(t *testing.T) {
	t.Parallel()
	const bursts, lines = 12, 500
	s := newSite(t)
	log, err := os.Create(filepath.Join(s.dir, "web.log"))
	must(t, err)
	defer log.Close()
	launch := func() *fluentbittest.FluentBit {
		config := section("SERVICE", "Flush 0.1", "storage.path storage") +
			section("INPUT", "Name tail", "Path "+log.Name(), "Read_From_Head On", "multiline.parser cri", "DB tail.db", "storage.type filesystem") +
			section("OUTPUT", "Name sluice", "Match *", "Workers 2", "Type mongo", "Connection_String "+s.server.URI("logs"), "Collection web")
		agent := fluentbittest.Start(t, fluentbittest.Options{Config: config, Plugins: []string{faultyOutput(t)}, Dir: s.dir})
		must(t, agent.AwaitLog(fluentbittest.Started))
		return agent
	}

	agent := launch()
	began := time.Now().UTC()
	var want []string
	for burst := range bursts {
		var text []byte
		for range lines {
			at := began.Add(time.Duration(len(want)) * 300)
			want = append(want, fmt.Sprint("line ", len(want)))
			text = fmt.Appendf(text, "%s stdout F %s\n", at.Format(time.RFC3339Nano), want[len(want)-1])
		}
		_, err := log.Write(text)
		must(t, err)
		time.Sleep(150 * time.Millisecond) // so that most bursts are chunks of their own
		switch burst {
		case 3:
			s.server.Stop()
		case 6:
			agent.Kill()
			agent = launch()
		case 9:
			s.server.Restart()
		}
	}

	var got []string
	testenv.Eventually(t, "every line", func() bool {
		sort := bson.D{{Key: "time", Value: 1}, {Key: "_id", Value: 1}}
		cursor, err := s.collection("web").Find(t.Context(), bson.M{}, options.Find().SetSort(sort))
		must(t, err)
		got = got[:0]
		for cursor.Next(t.Context()) {
			got = append(got, cursor.Current.Lookup("log").StringValue())
		}
		return len(slices.Compact(slices.Sorted(slices.Values(got)))) == len(want)
	})
	// After a kill, Fluent Bit's tail may read its last lines again.
	if !slices.Equal(slices.Compact(got), want) {
		t.Errorf("the lines are out of order: %.300s", fmt.Sprint(got))
	}
}
