package hostconf

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/config"
)

// include reads the file called name in dir, or all that match if it has a *. An included file is in
// the format of the one that includes it, whatever its name.
func (f *File) include(at config.Origin, dir, name string, classic bool) {
	path := name
	if !filepath.IsAbs(name) {
		path = filepath.Join(dir, name)
	}
	if !strings.Contains(path, "*") {
		f.includeFile(at, path, classic)
		return
	}
	matches, _ := filepath.Glob(path) // A malformed pattern matches nothing.
	matches = slices.DeleteFunc(matches, func(match string) bool { return isHidden(match) && !isHidden(path) })
	// Fluent Bit lets only a relative pattern in a YAML file match nothing.
	if len(matches) == 0 && (classic || filepath.IsAbs(name)) {
		f.hostWillFail(at, "Fluent Bit will not start: no file matches "+path)
	} else if len(matches) == 0 {
		f.report.Add(config.Finding{Origin: at, Message: "no file matches " + path, Warning: true})
	}
	for _, match := range matches {
		f.includeFile(at, match, classic)
	}
}

// isHidden reports whether a file's name starts with a dot, which the * of the host's patterns does not match.
func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }

func (f *File) includeFile(at config.Origin, path string, classic bool) {
	info, err := os.Stat(path)
	if err != nil {
		f.errorf(at, "the included file %s does not exist", path)
		return
	}
	if info.IsDir() && classic {
		f.report.Add(config.Finding{Origin: at, Message: "Fluent Bit includes nothing from the folder " + path, Warning: true})
		return
	}
	if slices.ContainsFunc(f.read, func(earlier os.FileInfo) bool { return os.SameFile(earlier, info) }) {
		f.errorf(at, "%s is included twice", path)
		return
	}
	f.read = append(f.read, info)
	text, err := config.ReadText(path)
	if err != nil {
		f.errorf(at, "%v", err)
		return
	}
	if !classic && isClassic(text) {
		f.errorf(at, "a YAML file can include only YAML, and %s is in the classic format", path)
		return
	}
	f.parse(path, text, classic)
}
