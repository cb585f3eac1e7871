package docs

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/internal/testenv"
	"sluice/internal/testenv/fluentbittest"
	"sluice/tests/agent"
)

var builder *agent.Builder

func TestMain(m *testing.M) { agent.Main(m, &builder, 1) }

// TestWalkthrough runs the page's sh blocks in one shell. A text block holds what the block before it
// prints. A reader takes time between the steps, so the test repeats such a block until its output fits.
func TestWalkthrough(t *testing.T) {
	testenv.Program(t, "fluent-bit")
	testenv.Program(t, "mongod")
	plugin, err := builder.Plugin()
	agent.Must(t, err)
	command, err := builder.Command()
	agent.Must(t, err)
	local := strings.NewReplacer("/usr/local/lib/sluice/out_sluice.so", plugin, "27099", strconv.Itoa(testenv.FreePort(t)))

	sh := startShell(t, filepath.Dir(command))
	blocks := readPage(t, "docs/walkthrough.md").blocks
	for i, b := range blocks {
		if b.info != "sh" {
			continue
		}
		want := ""
		if i+1 < len(blocks) && blocks[i+1].info == "text" {
			want = local.Replace(blocks[i+1].text)
		}
		for deadline := time.Now().Add(testenv.Patience); ; time.Sleep(300 * time.Millisecond) {
			got, succeeded := sh.run(local.Replace(b.text))
			if succeeded && hasExcerpt(got, want) {
				break
			}
			if want == "" || time.Now().After(deadline) {
				log, _ := os.ReadFile(filepath.Join(sh.dir, "agent.log"))
				t.Fatalf("%s printed:\n%s\nwant:\n%s\nagent.log:\n%s", b.place, got, want, log)
			}
		}
	}
}

func TestTheReadmesExamplePrintsWhatItShows(t *testing.T) {
	testenv.Program(t, "fluent-bit")
	plugin, err := builder.Plugin()
	agent.Must(t, err)
	blocks := readPage(t, "README.md").blocks
	i := slices.IndexFunc(blocks, func(b block) bool { return b.info == "ini" })
	f := fluentbittest.Start(t, fluentbittest.Options{Config: blocks[i].text, Plugins: []string{plugin}})
	agent.Must(t, f.Await("the line that the README shows", func() bool { return hasExcerpt(f.Log(), blocks[i+1].text) }))
}

var excerptParts = regexp.MustCompile(`\.\.\.| +|\b[1-9][\d.]*(\w*B)?`)

// hasExcerpt reports whether output has each line of excerpt. There, "..." stands for any text,
// and a number or size other than 0 for any such one.
func hasExcerpt(output, excerpt string) bool {
	for _, line := range strings.FieldsFunc(excerpt, func(r rune) bool { return r == '\n' }) {
		pattern := excerptParts.ReplaceAllStringFunc(line, func(part string) string {
			switch part[0] {
			case '.':
				return `\E.*\Q`
			case ' ':
				return `\E +\Q`
			default:
				return `\E[1-9][\d.]*(\w*B)?\Q`
			}
		})
		if !regexp.MustCompile(`(?m)^\Q` + pattern + `\E$`).MatchString(output) {
			return false
		}
	}
	return true
}

// shell is a bash in an empty folder. It ends its background jobs when its input closes, so also if the test crashes.
type shell struct {
	t       *testing.T
	dir     string
	scratch string // for scripts and their output
	input   io.Writer
	answers *bufio.Reader
}

func startShell(t *testing.T, commandDir string) *shell {
	sh := &shell{t: t, dir: t.TempDir(), scratch: t.TempDir()}
	bash := exec.Command("bash")
	bash.Dir = sh.dir
	bash.Env = append(os.Environ(), "PATH="+commandDir+":"+os.Getenv("PATH"))
	input, err := bash.StdinPipe()
	agent.Must(t, err)
	answers, err := bash.StdoutPipe()
	agent.Must(t, err)
	agent.Must(t, bash.Start())
	t.Cleanup(func() {
		input.Close()
		_ = bash.Wait() // run has reported any failure
	})
	sh.input, sh.answers = input, bufio.NewReader(answers)
	fmt.Fprintln(input, `trap 'kill -9 $(jobs -p); wait' EXIT; trap 'result=failed' ERR`)
	return sh
}

// run returns what a script printed, and whether each of its commands succeeded.
func (sh *shell) run(script string) (output string, succeeded bool) {
	scriptFile, outputFile := filepath.Join(sh.scratch, "script"), filepath.Join(sh.scratch, "output")
	agent.Must(sh.t, os.WriteFile(scriptFile, []byte(script), 0o600))
	fmt.Fprintf(sh.input, "result=ok; source %q </dev/null >%q 2>&1; echo $result\n", scriptFile, outputFile)
	result, err := sh.answers.ReadString('\n')
	agent.Must(sh.t, err)
	printed, err := os.ReadFile(outputFile)
	agent.Must(sh.t, err)
	return string(printed), result == "ok\n"
}
