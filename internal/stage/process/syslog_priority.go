package process

import (
	"cmp"
	"errors"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
)

type syslogPrioritySettings struct {
	Common
	Source
	Target
	Parsing
	Merging
	Resolve    bool     `key:"resolve" default:"true" doc:"Give names. Otherwise the facility and severity are numbers."`
	ECS        bool     `key:"ecs" doc:"Give code and name of each, as the Elastic Common Schema does. Without merge or a destination they go to log.syslog, with the priority."`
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
	withPriority := s.ECS && !s.Merge
	if withPriority {
		s.Merge, s.Destination = true, cmp.Or(s.Destination, ".log.syslog")
	}
	var table []record.Value
	for _, facility := range facilities {
		for _, severity := range severities {
			value := msgp.AppendMapHeader(nil, 2)
			if withPriority {
				value = msgp.AppendInt(msgp.AppendString(msgp.AppendMapHeader(nil, 3), "priority"), len(table))
			}
			value = append(msgp.AppendString(value, "facility"), facility...)
			table = append(table, append(msgp.AppendString(value, "severity"), severity...))
		}
	}
	return fieldWorkers(&s.Common, &s.Source, &s.Target, s.makes(), func() fieldWorker {
		return &prioritySplitter{table: table, writer: mapWriter{merge: s.Merge}}
	})
}

// codes returns what stands for each code: its number, the name given for it, or else the usual name.
func (s *syslogPrioritySettings) codes(setting string, given []string, names ...string) []record.Value {
	if len(given) > len(names) {
		s.At.Key(setting).Errorf("has %d names, and syslog has only %d", len(given), len(names))
	}
	if len(given) > 0 && !s.Resolve && !s.ECS {
		s.At.Key(setting).Errorf("gives names, but resolve: false asks for numbers; remove one of the two")
	}
	copy(names, given)
	values := make([]record.Value, len(names))
	for code, name := range names {
		switch {
		case s.ECS:
			value := msgp.AppendInt(msgp.AppendString(msgp.AppendMapHeader(nil, 2), "code"), code)
			values[code] = msgp.AppendString(msgp.AppendString(value, "name"), name)
		case s.Resolve:
			values[code] = msgp.AppendString(nil, name)
		default:
			values[code] = msgp.AppendInt(nil, code)
		}
	}
	return values
}

var errNotPriority = errors.New("not a syslog priority, which is a whole number from 0 to 191")

type prioritySplitter struct {
	table  []record.Value // the result for each priority
	writer mapWriter
}

func (p *prioritySplitter) apply(f *field) error { return p.writer.apply(f, p.split) }

func (p *prioritySplitter) split(f *field) error {
	priority, err := integerOf(f.value)
	if err != nil || priority < 0 || priority >= int64(len(p.table)) {
		return errNotPriority
	}
	f.set(p.table[priority])
	return nil
}
