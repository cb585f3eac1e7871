package convert

import (
	"os"
	"strings"

	"sluice/internal/config"
	"sluice/internal/fluentd"
)

// applyDefaults puts in the default of each variable that is not set, as Fluentd would here, so that the pipeline loads.
func applyDefaults(section *fluentd.Section) {
	apply := func(value *fluentd.Value) {
		for _, fallback := range value.Fallbacks {
			if !isSet(fallback.Key) {
				value.Text = strings.Replace(value.Text, fluentd.Variable(fallback.Key), fallback.Value, 1)
			}
		}
	}
	apply(&section.Arg)
	for _, param := range section.Params {
		apply(&param.Value)
	}
	for _, child := range section.Sections {
		applyDefaults(child)
	}
}

func isSet(variable string) bool {
	_, found := os.LookupEnv(variable)
	return found
}

// reportVariables says where a pipeline, unlike Fluentd, does not start without a variable.
func (c *converter) reportVariables(at config.Origin, value fluentd.Value) {
	for _, fallback := range value.Fallbacks {
		if isSet(fallback.Key) {
			c.errorf(at, "${%s} has no default in a pipeline file; set the variable, or write the value", fallback.Key)
		} else {
			c.errorf(at, "${%[1]s} has no default in a pipeline file, and is not set here, so its default is used; if the agent sets it, write ${%[1]s}", fallback.Key)
		}
	}
	if len(value.Fallbacks) == 0 {
		fluentd.ReplaceVariables(value.Text, func(name string) string {
			c.notef(at, "${%s} must be set for the agent and for sluice check; Fluentd reads an unset variable as empty", name)
			return ""
		})
	}
}
