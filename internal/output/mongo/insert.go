package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// A command is sent once it reaches either limit. The server takes 16 MiB and 100,000 documents,
// but its reply, which may hold an error for each, must fit 16 MiB too.
const (
	commandBytes     = 4 << 20
	commandDocuments = 10_000
)

// doc is one document on its way. With neither stored nor invalid set, it is to be tried again.
type doc struct {
	event   int
	bson    []byte
	stored  bool
	invalid bool  // it can never be stored
	err     error // what the server last said of this document, if it is not stored
}

// insert sends docs in as many commands as their size needs, and notes the server's answer on each.
func (w *writer) insert(ctx context.Context, collection string, docs []*doc) error {
	for len(docs) > 0 {
		count := 1
		size := len(docs[0].bson)
		for count < len(docs) && size+len(docs[count].bson) <= 2*commandBytes {
			size += len(docs[count].bson)
			count++
		}
		if err := w.send(ctx, collection, docs[:count]); err != nil {
			return err
		}
		docs = docs[count:]
	}
	return nil
}

// send runs one insert command. It is built here and not by InsertMany, which would encode each
// document again, and whose own retry has nothing to add to ids that are the same on every try.
func (w *writer) send(ctx context.Context, collection string, docs []*doc) error {
	reply, err := w.runInsert(ctx, collection, docs)
	partial, isPartial := errors.AsType[mongo.WriteException](err)
	if isPartial {
		reply = partial.Raw
	}
	switch {
	case partial.WriteConcernError != nil:
		// Even a duplicate proves nothing now: its twin may yet be rolled back.
		return fmt.Errorf("the write concern was not met: %w", partial.WriteConcernError)
	case err == nil || isPartial:
		if w.server == standalone && isReplicated(reply) {
			w.topology.forget()
			return errors.New("the server has become part of a replica set, so the write concern is asked for anew")
		}
		return w.noteReply(docs, partial.WriteErrors)
	case !failsWholeCommand(codeOf(err)):
		return err
	case len(docs) == 1:
		docs[0].err = err
		docs[0].invalid = true
		return nil
	}
	half := len(docs) / 2
	if err := w.send(ctx, collection, docs[:half]); err != nil {
		return err
	}
	return w.send(ctx, collection, docs[half:])
}

func (w *writer) runInsert(ctx context.Context, collection string, docs []*doc) (bson.Raw, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return w.client.RunWrite(ctx, w.database.Name(), func(command []byte) []byte {
		return w.appendInsert(command, collection, docs)
	})
}

// appendInsert appends the elements of an insert command.
func (w *writer) appendInsert(command []byte, collection string, docs []*doc) []byte {
	size := 1 << 10 // for the other elements, ours and the driver's
	for _, d := range docs {
		size += len("t10000\x00") + len(d.bson)
	}
	command = slices.Grow(command, size)
	command = bsoncore.AppendStringElement(command, "insert", collection)
	command = bsoncore.AppendBooleanElement(command, "ordered", false)
	command = bsoncore.AppendDocumentElement(command, "writeConcern", w.concern.on(w.server))
	list, command := bsoncore.AppendArrayElementStart(command, "documents")
	for i := range docs {
		command = append(command, byte(bson.TypeEmbeddedDocument))
		command = strconv.AppendInt(command, int64(i), 10)
		command = append(command, 0)
		command = append(command, docs[i].bson...)
	}
	command, _ = bsoncore.AppendArrayEnd(command, list) // it fails only for a start that lies outside the buffer
	return command
}

// noteReply records the reply to an insert whose write concern was met. It returns an error
// that is about the server or the collection, although it was given for a document.
func (w *writer) noteReply(docs []*doc, errs []mongo.WriteError) (failure error) {
	for _, d := range docs {
		d.stored = true
		d.err = nil
	}
	failed := 0
	for _, err := range errs {
		if isDuplicateID(err) {
			continue // an earlier try stored it
		}
		failed++
		d := docs[err.Index]
		d.stored = false
		d.err = mongo.WriteError{Code: err.Code, Message: err.Message} // the details quote the document at length
		// Behind mongos, such an error is one shard's, and the documents for the others can go on.
		oneShard := w.server == sharded && err.Code != codeDatabaseDifferCase
		if failure == nil && causeOf(err.Code) == causeServer && !oneShard {
			failure = d.err
		}
	}
	w.storedAny = w.storedAny || failed < len(docs)
	return failure
}
