package mongotail

import "go.mongodb.org/mongo-driver/v2/bson"

const (
	// replySize is the aim for one reply. The server would send up to 16 MB, in new memory each time.
	replySize = 4 << 20
	// firstReply is how many documents are asked for while nothing is known of their size. It is not for a
	// capped collection: the oldest documents are the next to be overwritten, which ends a cursor still among them.
	firstReply = 2
)

// batchedCursor is a cursor or a change stream.
type batchedCursor interface {
	RemainingBatchLength() int
	SetBatchSize(int32)
}

// replySizer keeps a cursor's replies near replySize, by the documents of the last one.
type replySizer struct {
	cursor batchedCursor
	most   int // documents in a reply

	count, size int // of the current reply, so far
}

// note takes each document that the cursor gives.
func (r *replySizer) note(document bson.Raw) {
	r.count++
	r.size += len(document)
	if r.cursor.RemainingBatchLength() > 0 {
		return
	}
	fitting := replySize / (r.size / r.count)
	r.cursor.SetBatchSize(int32(min(max(fitting, 1), r.most)))
	r.count = 0
	r.size = 0
}
