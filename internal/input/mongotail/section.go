package mongotail

import (
	"log/slog"
	"reflect"
	"slices"

	"sluice/internal/config"
	"sluice/internal/telemetry"
	"sluice/internal/version"
)

// FromKeys returns the tree of an [INPUT] section, for Check.
func FromKeys(report *config.Report, origin config.Origin, keys config.Keys) config.Node {
	return report.Map(origin, report.FromKeys(keys, KeyNames())...)
}

// KeyNames lists the keys that an [INPUT] section may have, besides Fluent Bit's own.
func KeyNames() []string {
	names := config.RetiredKeysOf(new(Settings))
	for _, setting := range config.Describe(reflect.TypeFor[Settings]()) {
		names = append(names, setting.Keys()...)
	}
	return slices.DeleteFunc(names, func(key string) bool { return key == "host" || key == "port" })
}

// StartSection runs the input that an [INPUT] section describes, or logs why not and returns nil.
// logs makes a log for a source such as input:mongo_tail:logs.web.
func StartSection(keys config.Keys, host Host, registry *Registry, logs func(source string) *slog.Logger) *Input {
	var report config.Report
	settings := Check(FromKeys(&report, config.Origin{}, keys))
	report.Log(logs("input:mongo_tail"))
	if report.Err() != nil {
		return nil
	}
	log := logs("input:mongo_tail:" + settings.Name())
	input, err := Start(settings, host, registry, telemetry.NewScope(settings.Name(), log))
	if err != nil {
		log.Error(err.Error())
		return nil
	}
	log.Info("started", "version", version.String(), "server", input.conn)
	return input
}
