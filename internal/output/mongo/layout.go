package mongo

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"sluice/internal/config"
)

// TimeSeries is the timeseries setting.
type TimeSeries struct {
	MetaField   string `key:"meta_field" doc:"The top-level field that names a series, such as kubernetes."`
	Granularity string `key:"granularity" enum:"seconds,minutes,hours" doc:"About how far apart one series' records are. Default: seconds."`
}

// layout is what the settings ask of each collection.
type layout struct {
	options collectionOptions
	expires bool // by a TTL index among the indexes
	indexes []indexSpec
}

// collectionOptions are given to the create command, and come back from listCollections.
type collectionOptions struct {
	Capped      bool               `bson:"capped,omitempty"`
	Size        int64              `bson:"size,omitempty"`
	Max         int64              `bson:"max,omitempty"`
	TimeSeries  *timeSeriesOptions `bson:"timeseries,omitempty"`
	ExpireAfter int64              `bson:"expireAfterSeconds,omitempty"`
}

type timeSeriesOptions struct {
	TimeField   string `bson:"timeField"`
	MetaField   string `bson:"metaField,omitempty"`
	Granularity string `bson:"granularity,omitempty"`
}

func (s *Settings) layout(at config.Node) layout {
	var l layout
	seconds := int64((s.ExpireAfter + time.Second - 1) / time.Second)
	s.checkCapped(at)
	switch {
	case s.Capped:
		l.options = collectionOptions{Capped: true, Size: int64(s.CappedSize), Max: int64(s.CappedMax)}
	case s.TimeSeries != nil:
		s.checkTimeSeries(at)
		l.options = collectionOptions{ExpireAfter: seconds, TimeSeries: &timeSeriesOptions{s.TimeKey, s.TimeSeries.MetaField, s.TimeSeries.Granularity}}
	case seconds > 0:
		l.expires = true
		l.indexes = append(l.indexes, indexSpec{Key: bson.D{{Key: s.TimeKey, Value: int32(1)}}, Name: s.TimeKey + "_1", ExpireAfter: seconds})
	}
	if !s.IncludeTimeKey && (seconds > 0 || s.TimeSeries != nil) {
		at.Key("include_time_key").Warnf("is off, so expire_after and timeseries work only for records with a date of their own in %q", s.TimeKey)
	}
	for i, index := range s.Indexes {
		place := at.Key("indexes").Index(i)
		spec := index.spec(place, s.ReplaceDot)
		if spec.Unique && s.TimeSeries != nil {
			place.Errorf("a time series cannot have a unique index")
		}
		for _, earlier := range l.indexes {
			if earlier.Name == spec.Name {
				place.Errorf("index %q is already made by expire_after or an earlier entry", spec.Name)
			}
		}
		l.indexes = append(l.indexes, spec)
	}
	return l
}

func (s *Settings) checkCapped(at config.Node) {
	if !s.Capped {
		for _, key := range []string{"capped_size", "capped_max"} {
			if at.Has(key) && !at.Has("capped") {
				at.Key(key).Errorf("needs capped: true")
			}
		}
		return
	}
	if !at.Has("capped_size") {
		at.Key("capped_size").Errorf("is required with capped")
	}
	if s.ExpireAfter > 0 {
		at.Key("expire_after").Errorf("cannot be given with capped: a capped collection drops its oldest documents by size, not by age")
	}
	if s.TimeSeries != nil {
		at.Key("timeseries").Errorf("cannot be given with capped")
	}
}

func (s *Settings) checkTimeSeries(at config.Node) {
	if s.TimeSeries.MetaField == s.TimeKey {
		at.Key("timeseries").Key("meta_field").Errorf("is the same field as time_key")
	}
	if len(s.IDKey) > 0 {
		at.Key("id_key").Warnf("cannot prevent duplicates in a time series, which has no unique _id")
	}
}

func (l layout) needsOptions() bool { return l.options != collectionOptions{} }

func (l layout) isPlain() bool { return !l.needsOptions() && len(l.indexes) == 0 }

// fits reports whether a collection with these options is what the settings ask for.
func (l layout) fits(found collectionOptions) bool {
	wanted := l.options
	switch {
	case wanted.Capped:
		// Older servers raise a size to 4096, and to a multiple of 256.
		sameSize := found.Size == wanted.Size || found.Size == max(4096, (wanted.Size+255)&^255)
		return found.Capped && sameSize && found.Max == wanted.Max
	case wanted.TimeSeries != nil:
		if found.TimeSeries == nil {
			return false
		}
		series := *wanted.TimeSeries
		series.Granularity = cmp.Or(series.Granularity, found.TimeSeries.Granularity)
		return series == *found.TimeSeries && found.ExpireAfter == wanted.ExpireAfter
	}
	return !l.expires || !found.Capped && found.TimeSeries == nil
}

// String words the options as the settings do.
func (o collectionOptions) String() string {
	var words []string
	if o.Capped {
		words = append(words, fmt.Sprintf("capped, capped_size %d", o.Size))
	}
	if o.Max > 0 {
		words = append(words, fmt.Sprintf("capped_max %d", o.Max))
	}
	if series := o.TimeSeries; series != nil {
		words = append(words, fmt.Sprintf("timeseries, time_key '%s', meta_field '%s', granularity '%s'", series.TimeField, series.MetaField, series.Granularity))
	}
	if o.ExpireAfter > 0 {
		words = append(words, fmt.Sprintf("expire_after %ds", o.ExpireAfter))
	}
	return cmp.Or(strings.Join(words, ", "), "an ordinary collection")
}
