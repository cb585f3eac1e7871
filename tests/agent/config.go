package agent

import (
	"fmt"
	"slices"
	"strings"
)

// Config is a Fluent Bit configuration that both hosts read. Each key is a line such as "Workers 2".
type Config struct {
	Service []string
	// Outputs are sluice's [OUTPUT] sections. Name is added, and "Match *" unless there is a Match.
	Outputs [][]string
	// Sections is further text, such as other inputs. The stand-in host knows no plugin but sluice.
	Sections string
	// Storage keeps chunks in files, which outlast a reload and a restart.
	Storage bool
	// Files are written to the agent's working directory, by name.
	Files map[string]string
}

// Pipeline returns the configuration of one instance that runs a pipeline file.
func Pipeline(yaml string, keys ...string) Config {
	return Config{
		Outputs: [][]string{append([]string{"Config_File pipeline.yaml"}, keys...)},
		Files:   map[string]string{"pipeline.yaml": yaml},
	}
}

// text renders the configuration. The defaults make tests quick: chunks are flushed ten times
// a second and retried as soon as the host can, which for Fluent Bit is after two seconds.
func (c Config) text(host Host, port int, storagePath string) string {
	service := []string{"Flush 0.1", "Grace 2", "Hot_Reload On", "Scheduler.Base 1", "Scheduler.Cap 2"}
	input := []string{"Name forward", "Listen 127.0.0.1", fmt.Sprint("Port ", port), "Buffer_Max_Size 128M"}
	if c.Storage {
		service = append(service, "storage.path "+storagePath)
		input = append(input, "storage.type filesystem")
	}
	var text strings.Builder
	writeSection(&text, "SERVICE", c.Service, service)
	if host == FluentBit {
		writeSection(&text, "INPUT", nil, input)
	}
	for _, keys := range c.Outputs {
		writeSection(&text, "OUTPUT", append([]string{"Name sluice"}, keys...), []string{"Match *"})
	}
	text.WriteString(c.Sections)
	if host == FluentBit {
		writeSection(&text, "OUTPUT", nil, []string{"Name null", "Alias last", "Match no-tag", "Workers 1"})
	}
	return text.String()
}

// lastOutputStarted shows that the outputs before it are initialised, in every version and build of Fluent Bit.
const lastOutputStarted = "[output:null:last] worker #0 started"

// writeSection keeps the first line for each key.
func writeSection(text *strings.Builder, name string, given, defaults []string) {
	var lines []string
	for _, line := range slices.Concat(given, defaults) {
		if !slices.ContainsFunc(lines, func(earlier string) bool { return sameKey(earlier, line) }) {
			lines = append(lines, line)
		}
	}
	fmt.Fprintf(text, "[%s]\n    %s\n\n", name, strings.Join(lines, "\n    "))
}

func sameKey(a, b string) bool {
	return strings.EqualFold(strings.Fields(a)[0], strings.Fields(b)[0])
}
