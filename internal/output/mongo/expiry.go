package mongo

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// withoutSurpriseExpiry returns the indexes for a collection that was there already. That of
// expire_after is left out if it would start deleting documents that were stored to be kept.
// Agents make it before their first insert, so one that lost a race finds no documents, or finds it.
func (p *preparer) withoutSurpriseExpiry(ctx context.Context, database *mongo.Database, names namespace) ([]indexSpec, error) {
	expiring := func(index indexSpec) bool { return index.ExpireAfter > 0 }
	stored, err := firstBatch[struct{}](ctx, database, bson.D{
		{Key: "find", Value: names.collection}, {Key: "limit", Value: 1}, {Key: "projection", Value: bson.M{"_id": 1}},
	})
	if err != nil && !isUnauthorized(err) {
		return nil, err
	}
	// To a user who may not read, a new collection looks the same, and must not grow for ever.
	if len(stored) == 0 {
		return p.wanted.indexes, nil
	}
	existing, err := firstBatch[indexSpec](ctx, database, bson.D{{Key: "listIndexes", Value: names.collection}})
	if err != nil && !isRefusal(err) {
		return nil, err
	}
	field := p.wanted.indexes[slices.IndexFunc(p.wanted.indexes, expiring)].Key[0].Key
	if slices.ContainsFunc(existing, func(index indexSpec) bool { return expiring(index) && index.Key[0].Key == field }) {
		return p.wanted.indexes, nil
	}
	p.scope.Log.Warn("a collection exists with other options and is left as it is; create the TTL index yourself if its documents should expire",
		"collection", names.String(), "found", "no expiry", "wanted", "expire_after")
	return slices.DeleteFunc(slices.Clone(p.wanted.indexes), expiring), nil
}
