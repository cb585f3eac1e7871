package convert

import (
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/fluentd"
	"sluice/internal/storage/state"
)

// absolute returns a path as it can be used from anywhere. Fluentd starts a relative one at its working
// directory, which is taken to be this one, unless the file lies beside the configuration.
func (c *converter) absolute(path string) string {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "\x00") {
		return path
	}
	if beside := filepath.Join(filepath.Dir(c.root.File), path); !exists(path) && exists(beside) {
		path = beside
	}
	return state.Absolute(path)
}

// copyFile is copyAs for a file that sluice reads when it starts.
func (b *block) copyFile(to *yaml.Node, key, setting string) {
	if param := b.get(key); param != nil {
		b.putFile(to, setting, param, param.Text)
	}
}

func (b *block) putFile(to *yaml.Node, setting string, param *fluentd.Param, path string) {
	path = b.c.absolute(path)
	put(to, setting, b.c.from(param.Origin, text(path)))
	if !fluentd.HasVariable(path) && !exists(path) {
		b.c.notef(param.Origin, "%s: the file is not on this machine; the agent needs it, and so does sluice check", param.Key)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
