package queue

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"sluice/internal/storage/disk"
)

const (
	framesSuffix = ".frames"
	acksSuffix   = ".acks"
	// DamagedFolder, inside a queue's, keeps the bytes that could not be read.
	DamagedFolder = "damaged"
)

// segment is one file of frames, with a second that lists those of them that were removed.
// Both are only appended to, and go together once no frame is left.
type segment struct {
	dir    string
	number uint64
	size   int64
	// frames and bytes count what is not removed.
	frames int
	bytes  int64
	// unwrittenAcks are those that the disk has not taken yet.
	unwrittenAcks []byte
}

func (s *segment) path(suffix string) string {
	return filepath.Join(s.dir, fmt.Sprintf("%016x%s", s.number, suffix))
}

func (s *segment) location(offset int64) location { return location{s.number, uint32(offset)} }

// readPayload returns the checked, compressed data of a frame, and the buffer that it lies in.
func (s *segment) readPayload(offset, length int64) (buffer, payload []byte, err error) {
	file, err := os.Open(s.path(framesSuffix))
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	buffer = GetBuffer(int(length))[:length]
	_, err = file.ReadAt(buffer, offset)
	if errors.Is(err, io.EOF) {
		return nil, nil, fmt.Errorf("%w: %s was cut short", ErrDamaged, file.Name())
	}
	if err != nil {
		return nil, nil, err
	}
	h, ok := parseHeader(buffer, s.location(offset))
	if ok && h.frameLength() == length {
		payload = buffer[length-int64(h.PayloadLength):]
	}
	if payload == nil || checksum(payload) != h.PayloadSum {
		return nil, nil, fmt.Errorf("%w: wrong checksum at byte %d of %s", ErrDamaged, offset, file.Name())
	}
	return buffer, payload, nil
}

// ack notes that the frame at offset is removed. writeAcks stores that.
func (s *segment) ack(offset int64) {
	s.unwrittenAcks = order.AppendUint32(order.AppendUint32(s.unwrittenAcks, uint32(offset)), s.location(offset).sum())
}

func (s *segment) writeAcks(sync bool) error {
	if len(s.unwrittenAcks) == 0 {
		return nil
	}
	file, err := os.OpenFile(s.path(acksSuffix), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(s.unwrittenAcks); err != nil {
		return err
	}
	s.unwrittenAcks = s.unwrittenAcks[:0]
	if sync {
		return file.Sync()
	}
	return nil
}

// readAcks returns the offsets of the removed frames. Each ack checks itself, so a torn or damaged
// one costs a repeat of its frame and nothing else.
func (s *segment) readAcks() (map[int64]bool, error) {
	data, err := os.ReadFile(s.path(acksSuffix))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	acked := map[int64]bool{}
	for len(data) >= ackSize {
		offset := int64(order.Uint32(data))
		if order.Uint32(data[4:]) != s.location(offset).sum() {
			data = data[1:]
			continue
		}
		acked[offset] = true
		data = data[ackSize:]
	}
	return acked, nil
}

// delete removes the frames first, since acks without frames mean nothing.
func (s *segment) delete() error {
	for _, suffix := range []string{framesSuffix, acksSuffix} {
		if err := os.Remove(s.path(suffix)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// keepAside copies unreadable bytes to a file of their own, and adds to cause what became of them.
func (s *segment) keepAside(offset, length int64, cause error) error {
	path := filepath.Join(s.dir, DamagedFolder, fmt.Sprintf("%016x-%d", s.number, offset))
	if err := s.copyTo(path, offset, length); err != nil {
		return fmt.Errorf("%w; its bytes could not be kept: %w", cause, err)
	}
	return fmt.Errorf("%w; its bytes are kept in %s", cause, path)
}

func (s *segment) copyTo(path string, offset, length int64) error {
	from, err := os.Open(s.path(framesSuffix))
	if err != nil {
		return err
	}
	defer from.Close()
	if err := errors.Join(disk.CheckRoom(s.dir, length), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, io.NewSectionReader(from, offset, length))
	return errors.Join(err, to.Close())
}
