package state

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"sluice/internal/storage/disk"
)

// Snapshot is some configuration files as they once were. Their variables are not filled in, so it
// holds no secret that the environment supplies.
type Snapshot struct {
	Files map[string]string   `json:"files"`
	Globs map[string][]string `json:"globs,omitempty"`
}

func (r Root) lastGoodPath(key string) string {
	return filepath.Join(string(r), "last-good", fmt.Sprintf("%x.json", xxh3.HashString128(key).Bytes()))
}

// LastGood returns the snapshot that was saved under key, or nil.
func (r Root) LastGood(key string) *Snapshot {
	var snapshot Snapshot
	text, err := os.ReadFile(r.lastGoodPath(key))
	if err != nil || json.Unmarshal(text, &snapshot) != nil {
		return nil
	}
	return &snapshot
}

// SaveLastGood replaces the snapshot under key.
func (r Root) SaveLastGood(key string, snapshot *Snapshot) error {
	text, err := json.Marshal(snapshot)
	if err != nil {
		return err
	}
	path := r.lastGoodPath(key)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return disk.WriteFile(path, text)
}
