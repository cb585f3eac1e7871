package record

import (
	"strconv"
	"testing"
	"time"
)

func TestAStoredWriterLetsGoOfTheMemoryForAVeryWideRecord(t *testing.T) {
	var batch Batch
	batch.Read(AppendEntry(nil, time.Unix(1, 0), emptyMap), time.Time{})
	wide := batch.Records[0]
	for i := range 10 * keptHoles {
		wide.Root().Set([]byte(strconv.Itoa(i)), emptyMap)
	}
	var writer StoredWriter
	writer.Append(nil, wide.View())
	writer.Reset()
	if kept := cap(writer.holes); kept > keptHoles {
		t.Errorf("the writer keeps room for %d holes", kept)
	}
}
