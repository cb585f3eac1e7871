package throttle

import "time"

// usage is an amount of logs.
type usage struct{ records, bytes int64 }

// bucket counts one group in one window. Times are Unix nanoseconds on the quota's clock.
type bucket struct {
	window int64 // the time divided by the quota's duration
	passed usage

	// The group's rate is measured over samples of a second or more, refused records included.
	sampleStart int64
	sample      usage
	rate        float32 // records a second in the last finished sample
	tooFast     bool    // the last sample was over the limit, or the bucket has filled since

	used bool
	full bool // it has refused a record since it last opened
	shut bool // use_approx_rate keeps it from passing anything
	// unreported counts refused records that no offender has been credited with.
	unreported int
}

// admit charges the bucket with a record, and reports whether that is within the quota.
func (b *bucket) admit(q *quota, at, window, size int64) bool {
	if !b.used {
		b.used, b.window, b.sampleStart = true, window, at
	}
	if at-b.sampleStart >= q.samplePeriod() {
		b.finishSample(q, at)
	}
	if window != b.window {
		// A whole window without records shows that the group has slowed, whatever the samples say.
		b.shut = q.UseApproxRate && b.full && window == b.window+1
		if window < b.window {
			b.sampleStart, b.sample = at, usage{}
		}
		b.window, b.passed, b.full = window, usage{}, false
	}
	b.sample.records++
	b.sample.bytes += size
	if b.shut && !b.tooFast {
		b.shut, b.full = false, false
	}

	if after := (usage{b.passed.records + 1, b.passed.bytes + size}); !b.shut && q.allows(after) {
		b.passed = after
		return true
	}
	if !b.full {
		b.full, b.tooFast = true, true
	}
	return false
}

func (b *bucket) finishSample(q *quota, at int64) {
	elapsed := time.Duration(at - b.sampleStart)
	exceeds := func(amount, limit int64) bool {
		return limit != unlimited && float64(amount)*float64(q.Duration) > float64(limit)*float64(elapsed)
	}
	b.tooFast = exceeds(b.sample.records, q.BucketSize) || exceeds(b.sample.bytes, int64(q.BucketBytes))
	b.rate = float32(float64(b.sample.records) / elapsed.Seconds())
	b.sampleStart, b.sample = at, usage{}
}

// currentRate returns records a second: the last sample's, unless the unfinished one is past that.
func (b *bucket) currentRate(q *quota) float32 {
	return max(b.rate, float32(b.sample.records)*float32(time.Second)/float32(q.samplePeriod()))
}

func (q *quota) samplePeriod() int64 { return int64(min(q.Duration, time.Second)) }

func (q *quota) allows(u usage) bool {
	return (q.BucketSize == unlimited || u.records <= q.BucketSize) &&
		(q.BucketBytes == unlimited || u.bytes <= int64(q.BucketBytes))
}
