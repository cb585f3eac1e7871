package main

import (
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/config"
	"sluice/internal/input/mongotail"
	"sluice/internal/record"
	"sluice/internal/telemetry"
)

type tailFlags struct {
	follow                          bool
	count                           int64
	database, collection, host, url string
	port                            int
	since, timeKey                  string
	where                           []string
}

func newTailCommand() *cobra.Command {
	var f tailFlags
	command := &cobra.Command{
		Use:   "tail",
		Short: "Print a MongoDB collection's last documents, and follow it",
		Long: `Print a MongoDB collection's last documents, oldest first, one line of Extended JSON each.

With -f, go on printing new ones. That takes a capped collection, or a replica set or sharded cluster.
A login and TLS go in --url. Flags given beside it replace what it says.`,
		Example: `  sluice tail -d logs -c web -n 20
  sluice tail -d logs -c shop --since 10m --where kubernetes.pod_name=web-0
  sluice tail -f -c web --url "$MONGO_URI" | jq .log`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // not quoted, since it may be a connection string with its password
				return errors.New("tail takes only flags; give a connection string with --url, and a collection with -c")
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			choice, err := f.choice(command.Flags().Changed, time.Now())
			if err != nil {
				return err
			}
			settings, err := f.settings(command.Flags().Changed)
			if err != nil {
				return err
			}
			scope := telemetry.NewScope("tail", telemetry.NewLog(command.ErrOrStderr(), "tail", slog.LevelInfo))
			return mongotail.Print(command.Context(), command.OutOrStdout(), settings, choice, scope)
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&f.follow, "follow", "f", false, "go on printing documents as they are inserted")
	flags.Int64VarP(&f.count, "lines", "n", 10, "how many of the last documents to print")
	flags.StringVar(&f.since, "since", "", "only documents newer than a duration such as 10m or 2d, or an RFC 3339 time; all of them, unless -n is given")
	flags.StringArrayVar(&f.where, "where", nil, "only documents with `FIELD=VALUE`; may be repeated, and all must hold")
	flags.StringVar(&f.timeKey, "time-key", "time", "the field that holds a document's time, for --since and the order")
	flags.StringVarP(&f.database, "database", "d", "fluent", "the database, unless --url names one")
	flags.StringVarP(&f.collection, "collection", "c", "out_mongo_backup", "the collection")
	flags.StringVarP(&f.host, "host", "h", "localhost", "the server")
	flags.IntVarP(&f.port, "port", "p", 27017, "the server's port")
	flags.StringVar(&f.url, "url", "", "a mongodb:// or mongodb+srv:// connection string")
	flags.Bool("help", false, "help for tail") // -h is the host, as in mongo-tail
	return command
}

// choice turns the flags into the documents to print.
func (f tailFlags) choice(given func(flag string) bool, now time.Time) (mongotail.PrintOptions, error) {
	choice := mongotail.PrintOptions{Count: f.count, Follow: f.follow}
	if f.count < 0 {
		return choice, errors.New("-n must be 0 or more")
	}
	timeKey, err := record.ParseWritablePath(f.timeKey)
	if err != nil {
		return choice, fmt.Errorf("--time-key: %w", err)
	}
	choice.TimeKey = timeKey.String()

	for _, text := range f.where {
		condition, err := mongotail.ParseCondition(text)
		if err != nil {
			return choice, fmt.Errorf("--where %q: %w", text, err)
		}
		choice.Where = append(choice.Where, condition)
	}
	if !given("since") {
		return choice, nil
	}
	if !given("lines") {
		choice.Count = mongotail.All
	}
	choice.Since, err = parseSince(f.since, now)
	return choice, err
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if age, err := config.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	return time.Time{}, fmt.Errorf("--since %q: write a duration such as 10m or 2d, or a time such as 2026-01-31T12:00:00Z", text)
}

// settings turns the flags into the input's settings. A flag's default gives way to the URL.
func (f tailFlags) settings(given func(flag string) bool) (mongotail.Settings, error) {
	var report config.Report
	var entries []config.Entry
	set := func(key, value string, needed bool) {
		if needed || given(key) {
			entries = append(entries, config.Entry{Key: key, Value: report.Scalar(config.Origin{}, value)})
		}
	}
	set("url", f.url, false)
	set("host", f.host, !given("url"))
	set("port", strconv.Itoa(f.port), !given("url"))
	set("database", f.database, mongotail.DatabaseOf(f.url) == "")
	set("collection", f.collection, true)
	settings := mongotail.Check(report.Map(config.Origin{}, entries...))
	return settings, report.Err()
}
