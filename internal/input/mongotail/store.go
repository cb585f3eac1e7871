package mongotail

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"sluice/internal/config"
	"sluice/internal/network/mongoconn"
)

// store keeps one position across restarts.
type store interface {
	// load returns nil if there is no position yet.
	load(ctx context.Context) (*position, error)
	save(ctx context.Context, at position) error
	// String tells one store from another, and names it in messages.
	fmt.Stringer
}

// openStore returns the store that the settings name, or nil. A file's faults show here, at the start.
func openStore(s Settings, conn *mongoconn.Conn) (store, error) {
	switch {
	case s.IDStoreFile != "":
		file, err := openFileStore(string(s.IDStoreFile))
		if err != nil {
			return nil, fmt.Errorf("id_store_file: %w", err)
		}
		return file, nil
	case s.IDStoreCollection != "":
		return collectionStore{conn: conn, database: s.Database, collection: s.IDStoreCollection, key: s.Name()}, nil
	}
	return nil, nil
}

type fileStore struct{ path string }

func openFileStore(path string) (*fileStore, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // saving replaces the file, and must not replace a link to it
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	trial, err := renameio.TempFile(filepath.Dir(path), path)
	if err != nil {
		return nil, fmt.Errorf("its folder must be writable: %w", err)
	}
	_ = trial.Cleanup()
	file := &fileStore{path: path}
	_, err = file.load(context.Background())
	return file, err
}

func (f *fileStore) String() string { return f.path }

func (f *fileStore) load(context.Context) (*position, error) {
	if _, err := os.Stat(f.path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	text, err := config.ReadText(f.path)
	if err != nil {
		return nil, err
	}
	at, err := parsePosition(text)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; remove it to start at the end", f.path, err)
	}
	return at, nil
}

func (f *fileStore) save(_ context.Context, at position) error {
	text, err := at.marshalText()
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.path, text, 0o600, renameio.WithTempDir(filepath.Dir(f.path)))
}

// collectionStore keeps the position in the document whose _id is key.
type collectionStore struct {
	conn                      *mongoconn.Conn
	database, collection, key string
}

func (c collectionStore) String() string {
	return fmt.Sprintf("document %q of %s.%s at %s", c.key, c.database, c.collection, c.conn)
}

func (c collectionStore) open(ctx context.Context) (*mongo.Collection, error) {
	client, err := c.conn.Client(ctx)
	if err != nil {
		return nil, err
	}
	return client.Database(c.database).Collection(c.collection, options.Collection().SetReadPreference(readpref.Primary())), nil
}

func (c collectionStore) load(ctx context.Context) (at *position, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot read the position in %s: %w", c, err)
		}
	}()
	collection, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	document, err := findOne(ctx, collection, bson.M{"_id": c.key})
	if err != nil {
		return nil, err
	}
	if document != nil {
		return decodePosition(document)
	}
	// fluent-plugin-mongo inserts a document at each step.
	document, err = findOne(ctx, collection, bson.M{"last_id": bson.M{"$type": "string"}}, options.FindOne().SetSort(newestFirst()))
	if document == nil {
		return nil, err
	}
	hex, _ := document.Lookup("last_id").StringValueOK()
	return afterObjectID(hex)
}

func (c collectionStore) save(ctx context.Context, at position) error {
	collection, err := c.open(ctx)
	if err != nil {
		return err
	}
	_, err = collection.ReplaceOne(ctx, bson.M{"_id": c.key}, at, options.Replace().SetUpsert(true))
	return err
}

// findOne returns nil if no document matches.
func findOne(ctx context.Context, collection *mongo.Collection, filter any, settings ...options.Lister[options.FindOneOptions]) (bson.Raw, error) {
	document, err := collection.FindOne(ctx, filter, settings...).Raw()
	if errors.Is(err, mongo.ErrNoDocuments) {
		return nil, nil
	}
	return document, err
}

func newestFirst() bson.M { return bson.M{"$natural": -1} }
