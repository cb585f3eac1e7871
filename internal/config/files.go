package config

import "path/filepath"

// Files gives a load the files that hold its configuration.
type Files interface {
	// ReadText is like the function of that name.
	ReadText(path string) ([]byte, error)
	// Glob is like filepath.Glob.
	Glob(pattern string) ([]string, error)
}

// ReadText reads one of the configuration's files.
func (r *Report) ReadText(path string) ([]byte, error) {
	if r.Files != nil {
		return r.Files.ReadText(path)
	}
	return ReadText(path)
}

// Glob finds some of the configuration's files.
func (r *Report) Glob(pattern string) ([]string, error) {
	if r.Files != nil {
		return r.Files.Glob(pattern)
	}
	return filepath.Glob(pattern)
}

// File reads a YAML file and fills in ${NAME} from the environment.
func (r *Report) File(path string) Node {
	text, err := r.ReadText(path)
	if err != nil {
		r.Add(Finding{Message: err.Error()})
		return Node{report: r, origin: Origin{File: path}, broken: true}
	}
	return r.FileText(path, text)
}
