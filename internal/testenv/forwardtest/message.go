package forwardtest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Message is one Forward message, in any of the protocol's modes.
type Message struct {
	Tag     string
	Options map[string]any
	Entries []byte // uncompressed
	Records []Record
}

func decodeMessage(parts []msgpack.RawMessage) (message Message, err error) {
	if len(parts) < 2 || len(parts[1]) == 0 {
		return message, fmt.Errorf("a message of %d elements has no entries", len(parts))
	}
	if err := msgpack.Unmarshal(parts[0], &message.Tag); err != nil {
		return message, err
	}
	rest := parts[2:]
	switch code := parts[1][0]; {
	case msgpcode.IsBin(code), msgpcode.IsString(code):
		err = msgpack.Unmarshal(parts[1], &message.Entries)
	case isArray(code):
		entries := bytes.NewBuffer(parts[1])
		_, err = msgpack.NewDecoder(entries).DecodeArrayLen()
		message.Entries = entries.Bytes()
	case len(rest) > 0:
		message.Entries, rest = Pack(parts[1:3]), rest[1:]
	}
	if err == nil && len(rest) > 0 && len(rest[0]) > 0 {
		message.Options, err = decodeMap(msgpack.NewDecoder(bytes.NewReader(rest[0])))
	}
	if err == nil {
		message.Entries, err = decompress(message.Entries, message.Options["compressed"])
	}
	if err == nil {
		message.Records, err = Decode(message.Tag, message.Entries)
	}
	return message, err
}

func decompress(entries []byte, method any) ([]byte, error) {
	switch method {
	case nil, "text":
		return entries, nil
	case "gzip":
		reader, err := gzip.NewReader(bytes.NewReader(entries))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(reader)
	case "zstd":
		reader, err := zstd.NewReader(bytes.NewReader(entries))
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		return io.ReadAll(reader)
	}
	return nil, fmt.Errorf("unknown compression %v", method)
}
