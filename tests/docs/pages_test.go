// Package docs holds the manual and the shipped files against the code. It uses no network.
package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/internal/testenv"
	"sluice/tests/agent"
	"sluice/tests/packaging/shipped"
)

// page is a Markdown file.
type page struct {
	path   string // from the top of the checkout
	prose  string // all but the code blocks
	blocks []block
}

type block struct {
	place string // page:line
	info  string // what follows the opening fence
	text  string
}

func readPages(t *testing.T) (pages []page) {
	agent.Must(t, fs.WalkDir(os.DirFS(testenv.Root()), ".", func(path string, entry fs.DirEntry, err error) error {
		if slices.Contains([]string{".git", ".tools", "bin", "dist"}, path) && entry.IsDir() {
			return fs.SkipDir
		}
		if filepath.Ext(path) == ".md" {
			pages = append(pages, readPage(t, path))
		}
		return err
	}))
	return pages
}

func readPage(t *testing.T, path string) page {
	p := page{path: path}
	var open *block
	var indent string
	for i, line := range strings.SplitAfter(shipped.Read(t, path), "\n") {
		before, info, isFence := strings.Cut(line, "```")
		switch isFence = isFence && strings.TrimSpace(before) == ""; {
		case isFence && open == nil:
			open, indent = &block{place: path + ":" + strconv.Itoa(i+1), info: strings.TrimSpace(info)}, before
		case isFence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent)
		default:
			p.prose += line
		}
	}
	if open != nil {
		t.Errorf("%s: the code block does not end", open.place)
	}
	return p
}

// anchors returns the names that GitHub gives the headings.
func (p page) anchors() (anchors []string) {
	seen := map[string]int{}
	for _, heading := range regexp.MustCompile(`(?m)^#+ +(.*)`).FindAllStringSubmatch(p.prose, -1) {
		anchor := regexp.MustCompile(`[^\pL\pN _-]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchor = strings.ReplaceAll(anchor, " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor += "-" + strconv.Itoa(seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

func TestLinksResolve(t *testing.T) {
	for _, p := range readPages(t) {
		prose := regexp.MustCompile("`[^`\n]*`").ReplaceAllString(p.prose, "")
		for _, link := range regexp.MustCompile(`\]\(([^):\s]+)\)`).FindAllStringSubmatch(prose, -1) {
			file, anchor, hasAnchor := strings.Cut(link[1], "#")
			target := p.path
			if file != "" {
				target = filepath.Join(filepath.Dir(p.path), file)
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(), target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", p.path, link[1])
			} else if strings.HasPrefix(p.path, "docs/") && !regexp.MustCompile(`^(docs|conf|build/\w+)(/|$)`).MatchString(target) {
				t.Errorf("%s links to %s, which is not installed with the docs", p.path, link[1])
			} else if hasAnchor && !slices.Contains(readPage(t, target).anchors(), anchor) {
				t.Errorf("%s links to %s, but there is no such heading", p.path, link[1])
			}
		}
	}
}
