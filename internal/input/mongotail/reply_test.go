package mongotail

import "testing"

type countedCursor struct {
	remaining int
	batchSize int32
}

func (c *countedCursor) RemainingBatchLength() int { return c.remaining }
func (c *countedCursor) SetBatchSize(size int32)   { c.batchSize = size }

func TestNextReplyIsSizedByTheLast(t *testing.T) {
	cursor := new(countedCursor)
	replies := replySizer{cursor: cursor, most: 5000}
	for _, reply := range []struct {
		sizes []int
		want  int32
	}{
		{[]int{100, 100}, 5000},
		{[]int{replySize / 8, replySize / 8 * 3}, 4},
		{[]int{2 * replySize}, 1},
		{[]int{replySize / 1000}, 1000},
	} {
		for i, size := range reply.sizes {
			cursor.remaining = len(reply.sizes) - 1 - i
			replies.note(make([]byte, size))
		}
		if cursor.batchSize != reply.want {
			t.Errorf("after documents of %v bytes it asks for %d, want %d", reply.sizes, cursor.batchSize, reply.want)
		}
	}
}
