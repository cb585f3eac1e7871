package queue

import "testing"

func TestABufferHasRoomAndWastesLittle(t *testing.T) {
	for size := 1; size < 2*largestBuffer; size += 1 + size/37 {
		buffer := GetBuffer(size)
		if len(buffer) != 0 || cap(buffer) < size || cap(buffer) > max(smallestBuffer, size+size/4) {
			t.Fatalf("a buffer for %d bytes has the length %d and room for %d", size, len(buffer), cap(buffer))
		}
		PutBuffer(append(buffer, 1))
		PutBuffer(make([]byte, size))
	}
}
