package record_test

import (
	"fmt"
	"strings"
	"testing"

	"sluice/internal/record"
	"sluice/internal/record/recordtest"
)

func TestInterleavedContainersOfAPodShareTheirMetadata(t *testing.T) {
	const containers = 3
	var bodies []string
	for i := range 4 * containers {
		bodies = append(bodies, fmt.Sprintf(`{"kubernetes":{"pod_name":%q,"container_name":"c%d"}}`, strings.Repeat("p", 200), i%containers))
	}
	records := recordtest.Records(t, bodies...)
	metadata, container := record.KeyPath("kubernetes"), record.KeyPath("kubernetes", "container_name")
	for i, r := range records {
		if &r.Get(metadata)[0] != &records[i%containers].Get(metadata)[0] {
			t.Errorf("record %d does not share its container's metadata", i)
		}
		if got, want := string(r.Get(container).AsText()), fmt.Sprint("c", i%containers); got != want {
			t.Errorf("record %d is of %s, want %s", i, got, want)
		}
	}
}
