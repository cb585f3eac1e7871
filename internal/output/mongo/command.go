package mongo

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// commandTimeout bounds each wait for the server, a write concern's included.
const commandTimeout = 30 * time.Second

func run(ctx context.Context, database *mongo.Database, command any) (bson.Raw, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return database.RunCommand(ctx, command).Raw()
}

// cursorReply is the reply to a command that opens a cursor.
type cursorReply[T any] struct {
	Cursor struct {
		FirstBatch []T `bson:"firstBatch"`
	} `bson:"cursor"`
}

// firstBatch runs a command that opens a cursor, and returns the documents in its reply.
func firstBatch[T any](ctx context.Context, database *mongo.Database, command bson.D) ([]T, error) {
	reply, err := run(ctx, database, command)
	if err != nil {
		return nil, err
	}
	var decoded cursorReply[T]
	err = bson.Unmarshal(reply, &decoded)
	return decoded.Cursor.FirstBatch, err
}
