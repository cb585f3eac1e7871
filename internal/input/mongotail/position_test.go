package mongotail

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
)

func loadFile(t *testing.T, content string) (*position, error) {
	path := filepath.Join(t.TempDir(), "position")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	file, err := openFileStore(path)
	if err != nil {
		return nil, err
	}
	return file.load(t.Context())
}

// Every later release must open these.
func TestStoredFormats(t *testing.T) {
	check := func(stored string, want position) {
		t.Helper()
		got, err := loadFile(t, stored)
		must(t, err)
		if !reflect.DeepEqual(*got, want) {
			t.Errorf("%s read as %+v, want %+v", stored, *got, want)
		}
		if written, _ := want.marshalText(); string(written) != stored+"\n" {
			t.Errorf("wrote %s, want %s", written, stored)
		}
	}
	const start = `{"version":{"$numberInt":"1"},"namespace":"logs.web"`
	check(start+`}`, position{Version: 1, Namespace: "logs.web"})
	check(start+`,"cluster_time":{"$timestamp":{"t":7,"i":1}}}`, position{Version: 1, Namespace: "logs.web", ClusterTime: bson.Timestamp{T: 7, I: 1}})
	check(start+`,"resume_token":{"_data":"8265"}}`, position{Version: 1, Namespace: "logs.web", ResumeToken: parse(t, `{"_data":"8265"}`)})
	check(start+`,"after_id":{"$numberLong":"5"},"collection_uuid":{"$binary":{"base64":"AAAAAAAAAAAAAAAAAAAAAA==","subType":"04"}}}`, position{
		Version: 1, Namespace: "logs.web", AfterID: parse(t, `{"v":{"$numberLong":"5"}}`).Lookup("v"), UUID: bson.Binary{Subtype: 4, Data: make([]byte, 16)},
	})
}

func TestIDFileAsPeopleSaveIt(t *testing.T) {
	const id = "507f1f77bcf86cd799439011"
	for _, content := range []string{id, id + "\n", "\ufeff" + id + "\r\n\r\n", strings.ToUpper(id), "{\r\n \"version\": 1, \"later\": 1, \"after_id\": {\"$oid\": \"" + id + "\"}}"} {
		if at, err := loadFile(t, content); err != nil || at.AfterID.ObjectID().Hex() != id {
			t.Errorf("%q read as %v, %v", content, at, err)
		}
	}
	if at, err := loadFile(t, "\n"); at != nil || err != nil {
		t.Errorf("a blank file read as %v, %v", at, err)
	}
}

func TestUnreadableIDFileStopsTheStart(t *testing.T) {
	for content, cause := range map[string]string{
		"507f1f": "24 hex digits", `{"version":1,"after`: "not Extended JSON", `{}`: "no version", `{"version":2}`: "has version 2",
	} {
		if _, err := loadFile(t, content); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v, want %q", content, err, cause)
		}
	}
}

func TestSavingKeepsALink(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	must(t, os.WriteFile(target, nil, 0o600))
	must(t, os.Symlink(target, link))
	file, err := openFileStore(link)
	must(t, err)
	must(t, file.save(t.Context(), position{Version: 1}))
	if content, _ := os.ReadFile(target); len(content) == 0 {
		t.Error("the link's target was not written")
	}
}

func FuzzPosition(f *testing.F) {
	f.Add([]byte(`{"version":1,"after_id":{"a":[1]},"resume_token":{"_data":"82"},"cluster_time":{"$timestamp":{"t":7,"i":1}}}`))
	f.Add([]byte("507f1f77bcf86cd799439011"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if at, err := parsePosition(text); err == nil && at != nil && at.Version != positionVersion {
			t.Errorf("%q read as version %d", text, at.Version)
		}
	})
}
