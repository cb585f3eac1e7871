package mongotail

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"sluice/internal/telemetry"
)

// All is the PrintOptions.Count that sets no limit.
const All = -1

// recentIDs is how many printed documents are remembered, to know one that a change stream brings again.
const recentIDs = 100_000

// PrintOptions say which documents Print writes.
type PrintOptions struct {
	Filter
	Count  int64 // how many of the last documents, or All
	Follow bool
}

// Print writes a collection's last documents, one line of relaxed Extended JSON each.
// With Follow it then writes new ones, through any failure of the server, until ctx ends.
func Print(ctx context.Context, out io.Writer, settings Settings, choice PrintOptions, scope telemetry.Scope) error {
	conn := settings.Conn(settings.At, settings.Database, scope)
	defer conn.Close()
	p := printer{follower: newFollower(settings, conn, scope), choice: choice, lines: &lineWriter{out: bufio.NewWriterSize(out, 64<<10)}}
	p.filter = choice.Filter
	p.printed, _ = simplelru.NewLRU[string, struct{}](recentIDs, nil) // it fails only for a size below 1

	from, err := p.printExisting(ctx)
	if writeErr := p.lines.flush(); writeErr != nil {
		return writeErr
	}
	if err != nil {
		return fmt.Errorf("cannot read %s at %s: %w", settings.namespace(), conn, err)
	}
	if !choice.Follow {
		return nil
	}
	return p.printNew(ctx, from)
}

type printer struct {
	*follower
	choice  PrintOptions
	lines   *lineWriter
	printed *simplelru.LRU[string, struct{}] // by rawID
}

// printExisting prints the chosen documents that are there now, and returns the position to follow from.
func (p *printer) printExisting(ctx context.Context) (position, error) {
	s, err := p.inspect(ctx)
	switch {
	case err != nil:
		return position{}, err
	case p.choice.Follow && s.followable() != nil:
		return position{}, s.followable()
	case p.choice.Follow && !s.exists():
		p.scope.Log.Info("waiting for the collection to be created", "collection", p.settings.namespace())
		return p.origin(s), nil
	case !s.exists():
		return position{}, errors.New("there is no such collection")
	}
	from, err := p.endOf(ctx, s)
	if err != nil {
		return position{}, err
	}
	err = p.find(ctx, s, func(document bson.Raw) error {
		switch {
		case !p.choice.Follow:
		case s.capped:
			from = p.after(s, idOf(document))
		default:
			// The change stream starts a moment before these were read, and may bring some of them again.
			p.printed.Add(rawID(document), struct{}{})
		}
		return p.lines.write(document)
	})
	return from, err
}

// find calls each with the chosen documents, oldest first.
func (p *printer) find(ctx context.Context, s source, each func(bson.Raw) error) error {
	if p.choice.Count == 0 {
		return nil
	}
	settings := options.Find().SetBatchSize(firstReply)
	if s.capped {
		settings.SetBatchSize(int32(p.settings.BatchSize))
	}
	direction := 1
	if p.choice.Count != All {
		settings.SetLimit(p.choice.Count)
		direction = -1
	}
	if s.capped || p.filter.isZero() {
		settings.SetHint(bson.M{"$natural": direction})
	} else {
		// The order of a container's log, which also lets the server use an index.
		settings.SetSort(bson.D{{Key: p.filter.TimeKey, Value: direction}, {Key: "_id", Value: direction}})
		settings.SetAllowDiskUse(true)
	}
	cursor, err := s.latest.Find(ctx, p.filter.query(), settings)
	if err != nil {
		return err
	}
	defer release(cursor)

	var newestFirst []bson.Raw
	replies := replySizer{cursor: cursor, most: math.MaxInt32}
	for cursor.Next(ctx) {
		replies.note(cursor.Current)
		if direction < 0 {
			newestFirst = append(newestFirst, slices.Clone(cursor.Current))
		} else if err := each(cursor.Current); err != nil {
			return err
		}
	}
	if err := cursor.Err(); err != nil {
		return err
	}
	for _, document := range slices.Backward(newestFirst) {
		if err := each(document); err != nil {
			return err
		}
	}
	return nil
}

// printNew follows the collection until ctx ends or a line cannot be written.
func (p *printer) printNew(ctx context.Context, from position) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var failure error
	stopOn := func(err error) {
		if err != nil {
			failure = err
			cancel()
		}
	}
	p.deliver = func(_ context.Context, document bson.Raw, _ position) error {
		if document == nil {
			return nil
		}
		repeated := p.printed.Remove(rawID(document))
		if !repeated {
			stopOn(p.lines.write(document))
		}
		return failure
	}
	p.caughtUp = func() { stopOn(p.lines.flush()) }
	p.follow(ctx, from)
	return cmp.Or(failure, p.lines.flush())
}

func rawID(document bson.Raw) string {
	id := document.Lookup("_id")
	return string(id.Type) + string(id.Value)
}
