package faults

import "sluice/tests/agent"

func (s *scenario) shipped(pipeline string, keys ...string) agent.Config {
	config := agent.Pipeline(pipeline, append(keys, "Retry_Limit no_limits", "Workers 2")...)
	config.Storage = true
	config.Service = []string{"Hot_Reload.Ensure_Thread_Safety Off"}
	return config
}
