package mongo

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"sluice/internal/output/mongo/document"
)

// A command is sent once it reaches either limit. The server takes 16 MiB and 100,000 documents,
// but its reply, which may hold an error for each, must fit 16 MiB too.
const (
	commandBytes     = 4 << 20
	commandDocuments = 10_000
)

// commandTimeout bounds each wait for the server, a write concern's included.
const commandTimeout = 30 * time.Second

// doc is one document on its way. With neither stored nor fault set, it is to be tried again.
type doc struct {
	event  int
	bson   []byte
	stored bool
	fault  error // why it can never be stored
}

func run(ctx context.Context, database *mongo.Database, command any) (bson.Raw, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return database.RunCommand(ctx, command).Raw()
}

// insert sends docs in as many commands as their size needs, and notes what became of each.
// It returns an error if any is to be tried again.
func (w *writer) insert(ctx context.Context, database *mongo.Database, collection string, docs []doc) (failure error) {
	for len(docs) > 0 && (failure == nil || isRefusal(failure)) {
		count, size := 1, len(docs[0].bson)
		for ; count < len(docs) && size+len(docs[count].bson) <= 2*commandBytes; count++ {
			size += len(docs[count].bson)
		}
		failure = graver(failure, w.send(ctx, database, collection, docs[:count]))
		docs = docs[count:]
	}
	return failure
}

// send runs one insert command. It is built here and not by InsertMany, which would encode each
// document again, and whose own retry has nothing to add to ids that are the same on every try.
func (w *writer) send(ctx context.Context, database *mongo.Database, collection string, docs []doc) error {
	_, err := run(ctx, database, w.insertCommand(collection, docs))
	var partly mongo.WriteException
	switch {
	case err == nil || errors.As(err, &partly) && partly.WriteConcernError == nil:
		return judge(ctx, database, collection, docs, partly.WriteErrors)
	case partly.WriteConcernError != nil:
		// Even a duplicate proves nothing now: its twin may yet be rolled back.
		return fmt.Errorf("the write concern was not met: %w", partly.WriteConcernError)
	case !failsWholeCommand(codeOf(err)):
		return err
	case len(docs) == 1:
		docs[0].fault = err
		return nil
	}
	half := len(docs) / 2
	if err = w.send(ctx, database, collection, docs[:half]); err != nil && !isRefusal(err) {
		return err
	}
	return graver(err, w.send(ctx, database, collection, docs[half:]))
}

func (w *writer) insertCommand(collection string, docs []doc) bson.Raw {
	start, command := bsoncore.AppendDocumentStart(w.command[:0])
	command = bsoncore.AppendStringElement(command, "insert", collection)
	command = bsoncore.AppendBooleanElement(command, "ordered", false)
	command = bsoncore.AppendDocumentElement(command, "writeConcern", w.writeConcern)
	list, command := bsoncore.AppendArrayElementStart(command, "documents")
	for i := range docs {
		command = append(strconv.AppendInt(append(command, byte(bson.TypeEmbeddedDocument)), int64(i), 10), 0)
		command = append(command, docs[i].bson...)
	}
	// These two fail only for a start that lies outside the buffer.
	command, _ = bsoncore.AppendArrayEnd(command, list)
	w.command, _ = bsoncore.AppendDocumentEnd(command, start)
	return w.command
}

// judge reads the reply to an insert whose write concern was met.
func judge(ctx context.Context, database *mongo.Database, collection string, docs []doc, errs []mongo.WriteError) (failure error) {
	for i := range docs {
		docs[i].stored = true
	}
	var clashes []*doc
	for _, err := range errs {
		if isDuplicateID(err) {
			continue
		}
		d := &docs[err.Index]
		// Without the details, which quote the document at length.
		cause := mongo.WriteError{Code: err.Code, Message: err.Message}
		if d.stored = false; !isDocumentsFault(err.Code) {
			failure = graver(failure, cause)
		} else if d.fault = cause; err.Code == codeDuplicateKey {
			clashes = append(clashes, d)
		}
	}
	if len(clashes) > 0 {
		failure = graver(failure, acquitStored(ctx, database, collection, clashes))
	}
	return failure
}

// acquitStored finds the documents that clashed on a unique index with their own earlier copy.
// The server names only the first index that refuses a document, and that need not be _id.
func acquitStored(ctx context.Context, database *mongo.Database, collection string, clashes []*doc) error {
	ids := make(bson.A, len(clashes))
	for i, d := range clashes {
		ids[i] = document.ID(d.bson)
	}
	found, err := firstOf[struct {
		ID bson.RawValue `bson:"_id"`
	}](ctx, database, bson.D{
		{Key: "find", Value: collection},
		{Key: "filter", Value: bson.M{"_id": bson.M{"$in": ids}}},
		{Key: "projection", Value: bson.M{"_id": 1}},
		{Key: "batchSize", Value: len(ids)},
		{Key: "singleBatch", Value: true},
	})
	if codeOf(err) == codeUnauthorized {
		return nil // then they are set aside, which at worst stores one twice
	}
	asKey := func(id bson.RawValue) string { return string(id.Type) + string(id.Value) }
	stored := map[string]bool{}
	for _, one := range found {
		stored[asKey(one.ID)] = true
	}
	for _, d := range clashes {
		if d.stored = stored[asKey(document.ID(d.bson))]; d.stored || err != nil {
			d.fault = nil
		}
	}
	return err
}

// firstBatch is the reply to a command that opens a cursor.
type firstBatch[T any] struct {
	Cursor struct {
		Items []T `bson:"firstBatch"`
	} `bson:"cursor"`
}

// firstOf runs a command that opens a cursor, and returns its first batch.
func firstOf[T any](ctx context.Context, database *mongo.Database, command bson.D) ([]T, error) {
	reply, err := run(ctx, database, command)
	var batch firstBatch[T]
	if err == nil {
		err = bson.Unmarshal(reply, &batch)
	}
	return batch.Cursor.Items, err
}
