package fluentd

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"sluice/internal/config"
)

// Files may include each other many times over, so all that is read is bounded.
const (
	maxTotalSize = 32 << 20
	maxFiles     = 20_000
)

// reader reads a file and those that it includes.
type reader struct {
	findings    []config.Finding
	open        []os.FileInfo // the chain of includes that is being read
	size, files int
}

// Read reads a configuration. An error is a file that Fluentd would refuse. The findings are about
// includes that were not followed, or only on an assumption; the harmless ones are warnings.
func Read(path string) (*Section, []config.Finding, error) {
	var r reader
	root := &Section{Origin: config.Origin{File: path}}
	err := r.file(root, path, 0)
	return root, r.findings, err
}

func (r *reader) file(into *Section, path string, depth int) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(r.open, func(open os.FileInfo) bool { return os.SameFile(open, info) }) {
		return fmt.Errorf("%s includes itself", path)
	}
	text, err := config.ReadText(path)
	if err != nil {
		return err
	}
	r.size += len(text)
	r.files++
	if r.size > maxTotalSize || r.files > maxFiles {
		return fmt.Errorf("%s: the includes come to more than the limit of %d MiB or %d files", path, maxTotalSize>>20, maxFiles)
	}
	p := parser{reader: r, path: path, text: string(text), line: 1}
	if at := strings.IndexByte(p.text, 0); at >= 0 {
		p.pos = at
		return errorAt(p.origin(), "a NUL byte; is this a text file?")
	}
	r.open = append(r.open, info)
	err = p.body(into, true, depth)
	r.open = r.open[:len(r.open)-1]
	return err
}

func (r *reader) include(into *Section, origin config.Origin, target Value, depth int) error {
	pattern, ok := r.includePattern(origin, target)
	if !ok {
		return nil
	}
	paths, err := doublestar.FilepathGlob(pattern, doublestar.WithNoHidden(), doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return errorAt(origin, "@include: %v", err)
	}
	if len(paths) == 0 {
		// To have no extra files is usual. Anything else suggests that the files are on another machine.
		folder, _ := doublestar.SplitPattern(pattern)
		_, err := os.Stat(folder)
		harmless := strings.Contains(target.Text, "*") && (err == nil || !filepath.IsAbs(target.Text))
		r.findings = append(r.findings, config.Finding{Origin: origin, Warning: harmless, Message: "@include: no file here matches " + pattern})
	}
	slices.Sort(paths)
	for _, path := range paths {
		if err := r.file(into, path, depth); err != nil {
			return err
		}
	}
	return nil
}

var globQuoter = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`)

// includePattern returns the glob that an @include names, or reports why there is none.
func (r *reader) includePattern(origin config.Origin, target Value) (pattern string, ok bool) {
	report := func(warning bool, message string) {
		r.findings = append(r.findings, config.Finding{Origin: origin, Warning: warning, Message: "@include: " + message})
	}
	pattern = ReplaceVariables(target.Text, func(name string) string {
		report(true, "the path depends on "+name+", which was read from the present environment")
		value, set := os.LookupEnv(name)
		for _, fallback := range target.Fallbacks {
			if !set && fallback.Key == name {
				return fallback.Value
			}
		}
		return value
	})
	pattern = strings.TrimPrefix(pattern, "file://")
	switch {
	case target.Ruby:
		report(false, "embedded Ruby is never run; write the path itself")
		return "", false
	case strings.Contains(pattern, "://"):
		report(false, "a URL is not fetched; save the file and include that")
		return "", false
	}
	if unescaped, err := url.PathUnescape(pattern); err == nil {
		pattern = unescaped
	}
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(globQuoter.Replace(filepath.Dir(origin.File)), pattern)
	}
	return pattern, true
}
