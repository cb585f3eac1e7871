//go:build !faultinject

package process

import "sluice/internal/config"

func faultTypes() config.Types[Settings] { return nil }
