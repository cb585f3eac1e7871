package process

import (
	"errors"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

type syslogPrioritySettings struct {
	Common
	Source
	Target
	Resolve    bool     `key:"resolve" default:"true" doc:"Give names. Otherwise the facility and severity are numbers."`
	Facilities []string `key:"facilities" doc:"Names for the facilities, from 0 on, in place of the usual ones."`
	Severities []string `key:"severities" doc:"Names for the severities, from 0 on, in place of the usual ones."`
}

func (s *syslogPrioritySettings) build(*Shared) func() worker {
	facilities := s.codes("facilities", s.Facilities,
		"kernel", "user-level", "mail", "daemon", "security/authorization", "syslogd", "line printer", "network news",
		"uucp", "clock", "security/authorization", "ftp", "ntp", "log audit", "log alert", "clock",
		"local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7")
	severities := s.codes("severities", s.Severities,
		"emergency", "alert", "critical", "error", "warning", "notice", "informational", "debug")
	var table priorityTable
	for _, facility := range facilities {
		for _, severity := range severities {
			value := append(msgp.AppendString(msgp.AppendMapHeader(nil, 2), "facility"), facility...)
			table = append(table, append(msgp.AppendString(value, "severity"), severity...))
		}
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, oneValue, func() fieldWorker { return table })
}

// codes returns what stands for each code: its number, the name given for it, or else the usual name.
func (s *syslogPrioritySettings) codes(setting string, given []string, names ...string) []record.Value {
	if len(given) > len(names) {
		s.At.Key(setting).Errorf("has %d names, and syslog has only %d", len(given), len(names))
	}
	copy(names, given)
	values := make([]record.Value, len(names))
	for code, name := range names {
		if s.Resolve {
			values[code] = msgp.AppendString(nil, name)
		} else {
			values[code] = msgp.AppendInt(nil, code)
		}
	}
	return values
}

var errNotPriority = errors.New("not a syslog priority, which is a whole number from 0 to 191")

// priorityTable holds the result for each priority.
type priorityTable []record.Value

func (t priorityTable) apply(f *field) error {
	priority, err := integerOf(f.value)
	if err != nil || priority < 0 || priority >= int64(len(t)) {
		return errNotPriority
	}
	f.set(t[priority])
	return nil
}
