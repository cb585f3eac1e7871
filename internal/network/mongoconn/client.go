package mongoconn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/xoptions"
)

// The driver's defaults, which it does not export.
const (
	localThreshold  = 15 * time.Millisecond
	overloadRetries = 2
)

// Client is the driver's client, with a cheaper way to send a large command on the same connections.
//
// That way is the driver's operation layer, whose API may change with any release of the driver.
type Client struct {
	*mongo.Client
	write driver.Operation // what all writes have in common
}

func connect(settings *options.ClientOptions) (*Client, error) {
	write := driver.Operation{
		Type:                      driver.Write,
		Selector:                  nearestWritable(*cmp.Or(settings.LocalThreshold, new(localThreshold))),
		EnableOverloadRetargeting: isOn(settings.EnableOverloadRetargeting, false),
	}
	if isOn(settings.RetryReads, true) && isOn(settings.RetryWrites, true) {
		write.MaxAdaptiveRetries = *cmp.Or(settings.MaxAdaptiveRetries, new(uint(overloadRetries)))
	}
	var err error
	if login := settings.Auth; login != nil {
		write.Authenticator, err = auth.CreateAuthenticator(login.AuthMechanism, topology.ConvertCreds(login), settings.HTTPClient)
		if err != nil {
			return nil, err
		}
	}
	// A client does not give its servers away, so they are made here and given to it.
	config, err := topology.NewAuthenticatorConfig(write.Authenticator, topology.WithAuthConfigClientOptions(settings))
	if err != nil {
		return nil, err
	}
	write.Deployment, err = topology.New(config)
	if err != nil {
		return nil, err
	}
	if err := xoptions.SetInternalClientOptions(settings, "deployment", write.Deployment); err != nil {
		return nil, err
	}
	client, err := mongo.Connect(settings)
	if err != nil {
		return nil, err
	}
	return &Client{client, write}, nil
}

func isOn(option *bool, byDefault bool) bool { return *cmp.Or(option, &byDefault) }

// RunWrite is Database.RunCommand for a command that writes. If all of it fails, the server's answer is a driver.Error.
// appendCommand puts the command's elements straight into the message, and may be called again.
// RunCommand would first copy them twice, into new memory each time.
func (c *Client) RunWrite(ctx context.Context, database string, appendCommand func(dst []byte) []byte) (reply bson.Raw, err error) {
	write := c.write
	write.Database = database
	write.CommandFn = func(dst []byte, _ description.SelectedServer) ([]byte, error) {
		return appendCommand(dst), nil
	}
	write.ProcessResponseFn = func(_ context.Context, response bsoncore.Document, _ driver.ResponseInfo) error {
		reply = bson.Raw(response)
		return nil
	}
	err = write.Execute(ctx)
	return reply, asWriteException(err)
}

// asWriteException converts a reply's write errors as the client's own methods do, and leaves other errors.
func asWriteException(err error) error {
	failed, ok := errors.AsType[driver.WriteCommandError](err)
	if !ok {
		return err
	}
	partial := mongo.WriteException{Labels: failed.Labels, Raw: bson.Raw(failed.Raw)}
	if e := failed.WriteConcernError; e != nil {
		partial.WriteConcernError = &mongo.WriteConcernError{Code: int(e.Code), Name: e.Name, Message: e.Message}
	}
	for _, e := range failed.WriteErrors {
		partial.WriteErrors = append(partial.WriteErrors, mongo.WriteError{Index: int(e.Index), Code: int(e.Code), Message: e.Message, Raw: bson.Raw(e.Raw)})
	}
	return partial
}

// nearestWritable selects the primary, or each mongos that is at most this much farther away than the nearest.
type nearestWritable time.Duration

// SelectServer implements description.ServerSelector.
func (margin nearestWritable) SelectServer(deployment description.Topology, servers []description.Server) ([]description.Server, error) {
	if deployment.Kind == description.TopologyKindSingle || deployment.Kind == description.TopologyKindLoadBalanced {
		return servers, nil
	}
	servers = slices.DeleteFunc(slices.Clone(servers), func(s description.Server) bool {
		return s.Kind != description.ServerKindRSPrimary && s.Kind != description.ServerKindMongos
	})
	if len(servers) == 0 {
		return nil, nil
	}
	nearest := slices.MinFunc(servers, func(a, b description.Server) int { return cmp.Compare(a.AverageRTT, b.AverageRTT) })
	return slices.DeleteFunc(servers, func(s description.Server) bool { return s.AverageRTT > nearest.AverageRTT+time.Duration(margin) }), nil
}
