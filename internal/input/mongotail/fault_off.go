//go:build !faultinject

package mongotail

import (
	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/telemetry"
)

func injectFault(telemetry.Scope, bson.Raw) {}
