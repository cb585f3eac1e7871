package mongotail

import (
	"bytes"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// positionVersion changes only if a release that knows the earlier form would misread the new one.
const positionVersion = 1

// position says how far a collection has been read. It is a stored format: see docs/formats.md.
// With neither AfterID nor ResumeToken, it is the start of a capped collection, or ClusterTime in another.
type position struct {
	Version   int    `bson:"version"`
	Namespace string `bson:"namespace,omitempty"`
	// AfterID is the last document read from a capped collection, and UUID that collection's.
	AfterID bson.RawValue `bson:"after_id,omitempty"`
	UUID    bson.Binary   `bson:"collection_uuid,omitempty"`
	// ResumeToken is the last place in a change stream.
	ResumeToken bson.Raw `bson:"resume_token,omitempty"`
	// ClusterTime is where a change stream starts for want of a token. A standalone server has none.
	ClusterTime bson.Timestamp `bson:"cluster_time,omitempty"`
}

// marshalText writes canonical Extended JSON, which keeps the type of any _id.
func (p position) marshalText() ([]byte, error) {
	text, err := bson.MarshalExtJSON(p, true, false)
	return append(text, '\n'), err
}

// parsePosition reads an id file: ours, or fluent-plugin-mongo's. It returns nil for a blank one.
func parsePosition(text []byte) (*position, error) {
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return nil, nil
	}
	if text[0] != '{' {
		return afterObjectID(string(text))
	}
	var document bson.Raw
	if err := bson.UnmarshalExtJSON(text, false, &document); err != nil {
		return nil, fmt.Errorf("not Extended JSON: %w", err)
	}
	return decodePosition(document)
}

func decodePosition(document bson.Raw) (*position, error) {
	version, ok := document.Lookup("version").AsInt64OK()
	if !ok {
		return nil, errors.New("it has no version")
	}
	if version != positionVersion {
		return nil, fmt.Errorf("it has version %d, and this release reads version %d", version, positionVersion)
	}
	var p position
	if err := bson.Unmarshal(document, &p); err != nil {
		return nil, err
	}
	return &p, nil
}

// afterObjectID reads what fluent-plugin-mongo stores.
func afterObjectID(hex string) (*position, error) {
	id, err := bson.ObjectIDFromHex(hex)
	if err != nil {
		return nil, errors.New("neither a position nor the 24 hex digits of an ObjectId")
	}
	return &position{Version: positionVersion, AfterID: bson.RawValue{Type: bson.TypeObjectID, Value: id[:]}}, nil
}

// idOf returns a copy of a document's _id, which outlives the server's reply.
func idOf(document bson.Raw) bson.RawValue {
	id := document.Lookup("_id")
	id.Value = bytes.Clone(id.Value)
	return id
}
