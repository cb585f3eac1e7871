package kubernetes

import (
	"errors"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/kubernetes/spool"
	"sluice/internal/record"
)

// appendPieces encodes a run of one stream's pieces as a sequence of msgpack values: the tag and the
// file, and then for each piece its time, stream, whether it is partial, text, extra fields and metadata.
func appendPieces(dst []byte, key containerKey, pieces []piece) []byte {
	dst = msgp.AppendString(msgp.AppendString(dst, key.tag), key.file)
	for i := range pieces {
		p := &pieces[i]
		dst = record.AppendDate(dst, p.time)
		dst = msgp.AppendString(dst, p.stream.String())
		dst = msgp.AppendBool(dst, p.partial)
		dst = msgp.AppendStringFromBytes(dst, p.text)
		for _, optional := range []record.Value{p.extra, p.metadata} {
			if optional == nil {
				dst = msgp.AppendNil(dst)
			}
			dst = append(dst, optional...)
		}
	}
	return dst
}

var errBadPieces = errors.New("stored pieces cannot be read")

// readPieces decodes what appendPieces wrote. The pieces point into data.
func readPieces(data []byte) (key containerKey, pieces []piece, err error) {
	next := func() (value record.Value) {
		value, data = record.Cut(data)
		return value
	}
	optionalMap := func() record.Value {
		if value := next(); value.Kind() == record.Map {
			return value
		}
		return nil
	}
	key = containerKey{tag: string(next().AsText()), file: string(next().AsText())}
	for len(data) > 0 {
		var p piece
		var valid [4]bool
		p.time, valid[0] = next().Date()
		p.stream, valid[1] = parseStream(next().AsText())
		p.partial, valid[2] = next().Bool()
		p.text, valid[3] = next().Text()
		p.extra, p.metadata = optionalMap(), optionalMap()
		if slices.Contains(valid[:], false) {
			return key, nil, errBadPieces
		}
		pieces = append(pieces, p)
	}
	return key, pieces, nil
}

// restore puts stored pieces back to wait. They are joined again when their pod has been looked up.
func (s *Stage) restore(entry spool.Entry, now time.Time) error {
	key, pieces, err := readPieces(entry.Data)
	if err != nil {
		return err
	}
	c := s.containers[key]
	if c == nil {
		c = newContainer(key, now.Add(podWait))
	}
	if c == nil || len(pieces) == 0 {
		return errBadPieces
	}
	s.containers[key] = c
	st := &c.streams[pieces[0].stream]
	for i := range pieces {
		st.keep(&pieces[i])
	}
	st.saved, st.lastHeard = len(st.pieces), now
	st.entries = append(st.entries, entry.ID)
	s.account(st)
	s.restored = true
	return nil
}
