package mongotest

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"sluice/internal/testenv"
)

// program returns the path of mongod or mongos: from PATH, else installed into the checkout's .tools folder.
func program(t testing.TB, name string) string {
	t.Helper()
	testenv.Slow(t)
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	prefix := filepath.Join(testenv.Root(), ".tools", "mongodb")
	installOnce(t, prefix)
	return filepath.Join(prefix, "bin", name)
}

// installOnce holds a file lock, since the test programs of several packages run at once.
func installOnce(t testing.TB, prefix string) {
	t.Helper()
	finished := filepath.Join(prefix, ".installed")
	if exists(finished) {
		return
	}
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		testenv.Missing(t, "mongod is not on PATH: install MongoDB, or micromamba, with which the tests fetch it")
	}
	check(t, os.MkdirAll(filepath.Dir(prefix), 0o755))
	lock, err := os.Create(prefix + ".lock")
	check(t, err)
	defer lock.Close()
	check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	if exists(finished) {
		return
	}
	check(t, os.RemoveAll(prefix))
	output, err := exec.Command(micromamba, "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "mongodb").CombinedOutput()
	if err != nil {
		t.Fatalf("installing MongoDB from conda-forge: %v\n%s", err, output)
	}
	check(t, os.WriteFile(finished, nil, 0o644))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
