package mongotail

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/telemetry"
)

// Print writes a collection's last count documents, one line of relaxed Extended JSON each.
// With follow it then writes new ones, through any failure of the server, until ctx ends.
func Print(ctx context.Context, out io.Writer, settings Settings, count int64, follow bool, scope telemetry.Scope) error {
	conn := settings.Conn(settings.At, settings.Database, scope)
	defer conn.Close()
	f := newFollower(settings, conn, scope)
	s, last, err := f.lastDocuments(ctx, count, follow)
	if err != nil {
		return fmt.Errorf("cannot read %s at %s: %w", settings.namespace(), conn, err)
	}
	from := f.origin(s)
	if s.capped && len(last) > 0 {
		from = f.after(s, idOf(last[len(last)-1]))
	}
	// A change stream starts a moment before these were read, and may bring some of them again.
	shown := map[string]bool{}
	for _, document := range last[max(int64(len(last))-count, 0):] {
		if err := printDocument(out, document); err != nil {
			return err
		}
		if follow && !s.capped {
			shown[document.Lookup("_id").String()] = true
		}
	}
	if !follow {
		return nil
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f.deliver = func(_ context.Context, document bson.Raw, _ position) error {
		if document == nil {
			return nil
		}
		if id := document.Lookup("_id").String(); shown[id] {
			delete(shown, id)
		} else if err = printDocument(out, document); err != nil {
			cancel()
		}
		return err
	}
	f.follow(ctx, from)
	return err
}

// lastDocuments returns the newest count documents, oldest first. It reads at least one, to mark the end.
func (f *follower) lastDocuments(ctx context.Context, count int64, follow bool) (source, []bson.Raw, error) {
	s, err := f.inspect(ctx)
	switch {
	case err != nil:
		return s, nil, err
	case follow && s.followable() != nil:
		return s, nil, s.followable()
	case follow && !s.exists():
		f.scope.Log.Info("waiting for the collection to be created", "collection", f.settings.namespace())
		return s, nil, nil
	case !s.exists():
		return s, nil, errors.New("there is no such collection")
	}
	cursor, err := s.latest.Find(ctx, bson.M{}, options.Find().SetHint(newestFirst()).SetLimit(max(count, 1)))
	if err != nil {
		return s, nil, err
	}
	var last []bson.Raw
	err = cursor.All(ctx, &last)
	slices.Reverse(last)
	return s, last, err
}

func printDocument(out io.Writer, document bson.Raw) error {
	line, err := bson.MarshalExtJSON(document, false, false)
	if err == nil {
		_, err = out.Write(append(line, '\n'))
	}
	return err
}
