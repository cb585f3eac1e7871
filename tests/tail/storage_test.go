package tail_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sluice/internal/testenv"
)

// smallDisk returns a folder on a file system of 8 MB. It is mounted in the namespace of a helper
// process, so it needs no privilege and ends with the test.
func smallDisk(t *testing.T) string {
	folder := t.TempDir()
	const script = `mount -t tmpfs -o size=8m small "$0" && echo mounted && exec sleep 600`
	holder, err := testenv.StartProcess(exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", script, folder))
	if err == nil {
		t.Cleanup(holder.Kill)
		err = holder.AwaitLog("mounted")
	}
	if err != nil {
		t.Skip("a small file system needs unshare and user namespaces: ", err)
	}
	return fmt.Sprintf("/proc/%d/root%s", holder.PID(), folder)
}

func TestFailingStorageSkipsNothing(t *testing.T) {
	t.Parallel()
	// Each returns a storage.path, and two functions: one makes it fail, and the other mends it.
	for name, storage := range map[string]func(*testing.T) (path string, fail, mend func()){
		"full disk": func(t *testing.T) (string, func(), func()) {
			path := smallDisk(t)
			filler := filepath.Join(path, ".filler")
			fail := func() { _ = os.WriteFile(filler, make([]byte, 8<<20), 0o600) } // it writes until the disk is full
			return path, fail, func() { must(t, os.Remove(filler)) }
		},
		"no new chunks": func(t *testing.T) (string, func(), func()) {
			path := t.TempDir()
			stream := filepath.Join(path, "mongo_tail.0")
			return path, func() { must(t, os.RemoveAll(stream)) }, func() { must(t, os.Mkdir(stream, 0o700)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path, fail, mend := storage(t)
			s := newSite(t)
			s.createCapped("web")
			config := service("storage.path "+path) + s.tail("web", "Id_Store_File position", "Id_Store_Lag 0", "storage.type filesystem") + s.forward()
			agent := s.start(config)
			s.insert("web", 0, 100, 2000)
			s.await("web", 100)
			testenv.Eventually(t, "the first chunk to be removed", func() bool {
				chunks, _ := os.ReadDir(filepath.Join(path, "mongo_tail.0"))
				return len(chunks) == 0
			})

			fail()
			s.insert("web", -100, 600, 2000)
			must(t, agent.AwaitLog("will offer them again"))
			if name == "full disk" {
				stopCleanly(t, agent) // the saved position must be right too
				mend()
				s.start(config)
			} else {
				mend()
			}
			s.insert("web", -700, 700, 2000)
			s.awaitAll("web", 1400)
		})
	}
}
