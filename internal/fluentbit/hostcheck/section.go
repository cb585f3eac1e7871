package hostcheck

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sluice/internal/config"
	"sluice/internal/fluentbit/hostconf"
)

// section gives a plugin its keys as Fluent Bit would, and notes which it asked for.
type section struct {
	hostconf.Section
	report *config.Report
	file   *hostconf.File
	asked  map[string]bool
}

func newSection(report *config.Report, file *hostconf.File, raw hostconf.Section) section {
	return section{raw, report, file, map[string]bool{}}
}

// lookUp is a config.Keys.
func (s section) lookUp(name string) (string, config.Origin, bool) {
	key, ok := s.Find(name)
	if !ok {
		return "", config.Origin{}, false
	}
	s.asked[name] = true
	value := s.file.Expand(key)
	return value, key.Origin, value != "" // Fluent Bit passes on no empty value
}

// text returns a key's value as Fluent Bit will see it, or "". It reports nothing, so it serves for
// other plugins' sections too.
func (s section) text(name string) string {
	key, _ := s.Find(name)
	return s.file.ExpandQuietly(key)
}

// plugin returns the section's Name, in lower case.
func (s section) plugin() string { return strings.ToLower(s.text("name")) }

func (s section) errorAt(at config.Origin, message string) {
	s.report.Add(config.Finding{Origin: at, Message: message})
}

func (s section) errorf(key hostconf.Key, format string, args ...any) {
	s.report.Add(config.Finding{Origin: key.Origin, Setting: key.Name, Message: fmt.Sprintf(format, args...)})
}

func (s section) warn(at config.Origin, message string) {
	s.report.Add(config.Finding{Origin: at, Message: message, Warning: true})
}

// checkKeys follows the plugin's reading of the section.
func (s section) checkKeys(pluginKeys, hostKeys []string) {
	seen := map[string]bool{}
	for _, key := range s.Keys {
		switch {
		case key.Name == "routes" && s.Kind == "output":
			s.errorf(key, "is Fluent Bit's own key, and never reaches sluice; write Route.1, Route.2 and so on")
		case key.Nested:
		case slices.Contains(hostKeys, key.Name):
			s.checkHostKey(key)
		case key.Name == "host" || key.Name == "port":
			s.warn(key.Origin, "Fluent Bit keeps Host and Port to itself, so they have no effect; use Servers, Nodes or Connection_String")
		case key.Name == "tls" && isOff(s.file.Expand(key)):
		case key.Name == "tls" || strings.HasPrefix(key.Name, "tls."):
			s.errorf(key, "Fluent Bit's TLS keys do not reach a Go plugin; use ssl, ssl_ca_cert, ssl_cert, ssl_key and ssl_verify")
		case !s.asked[key.Name]:
			s.reportUnknown(key, slices.Concat(pluginKeys, hostKeys))
		case seen[key.Name]:
			s.errorf(key, "is given more than once or as a list; write one value, with commas")
		case s.Classic && strings.Contains(key.Value, " # ") && !strings.HasPrefix(key.Value, "{"):
			s.warn(key.Origin, fmt.Sprintf("Fluent Bit takes the # and what follows for part of %s; give a comment a line of its own", key.Name))
		case key.Value == "":
			s.warn(key.Origin, fmt.Sprintf(`Fluent Bit drops %s because it is empty; write '""' for empty text`, key.Name))
		}
		seen[key.Name] = true
	}
}

func (s section) reportUnknown(key hostconf.Key, valid []string) {
	// What follows a : or = may be a secret.
	name := regexp.MustCompile(`[:=].*`).ReplaceAllString(key.Name, "")
	hint := config.Hint(name, append(valid, "output.1", "route.1", "processor.1", "quota.1"))
	if name != key.Name {
		hint = "; only spaces go between a key and its value"
	} else if regexp.MustCompile(`^(output|route|processor|quota)\.`).MatchString(name) {
		hint = "; the number is 0 to 9999, without leading zeros"
	}
	s.report.Add(config.Finding{Origin: key.Origin, Message: fmt.Sprintf("unknown key %q%s", name, hint)})
}
