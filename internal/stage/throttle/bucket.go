package throttle

import "time"

// usage is an amount of logs.
type usage struct{ records, bytes int64 }

func (u usage) plus(other usage) usage {
	return usage{u.records + other.records, u.bytes + other.bytes}
}

// bucket counts one group in one window. Times are Unix nanoseconds.
type bucket struct {
	window int64 // the time divided by the quota's duration
	passed usage

	// The group's rate is measured over samples of a second or more, refused records included.
	sampleStart int64
	sample      usage
	rate        float32 // records a second in the last finished sample
	tooFast     bool    // the last sample was over the limit, or the bucket has filled since

	full bool // it has refused a record since it last opened
	shut bool // use_approx_rate keeps it from passing anything
}

// moveTo empties the bucket for a later window. The measurement of the rate goes on.
func (b *bucket) moveTo(q *quota, window int64) {
	// A whole window without records shows that the group has slowed, whatever the samples say.
	b.shut = q.UseApproxRate && b.full && window == b.window+1
	b.window = window
	b.passed = usage{}
	b.full = false
}

// charge adds a record to the bucket if it is within the quota, and reports whether it was.
func (b *bucket) charge(q *quota, at int64, cost usage) bool {
	if at-b.sampleStart >= q.samplePeriod() {
		b.finishSample(q, at)
	}
	b.sample = b.sample.plus(cost)
	if b.shut && (!b.tooFast || !q.UseApproxRate) {
		b.shut = false
		b.full = false
	}

	after := b.passed.plus(cost)
	if !b.shut && q.allows(after) {
		b.passed = after
		return true
	}
	if !b.full {
		b.full = true
		b.tooFast = true
	}
	return false
}

func (b *bucket) finishSample(q *quota, at int64) {
	elapsed := time.Duration(at - b.sampleStart)
	b.tooFast = !q.allowsOver(b.sample, elapsed)
	b.rate = float32(float64(b.sample.records) / elapsed.Seconds())
	b.sampleStart = at
	b.sample = usage{}
}

// currentRate returns records a second: the last sample's, unless the unfinished one is past that.
func (b *bucket) currentRate(q *quota) float32 {
	return max(b.rate, float32(b.sample.records)*float32(time.Second)/float32(q.samplePeriod()))
}

func (q *quota) samplePeriod() int64 { return int64(min(q.Duration, time.Second)) }

func (q *quota) windowAt(at int64) int64 { return at / int64(q.Duration) }

// allows reports whether u fits in one window.
func (q *quota) allows(u usage) bool {
	return (q.BucketSize == unlimited || u.records <= q.BucketSize) &&
		(q.BucketBytes == unlimited || u.bytes <= int64(q.BucketBytes))
}

// allowsOver reports whether u, spread evenly over a span of time, is within the quota.
func (q *quota) allowsOver(u usage, span time.Duration) bool {
	fits := func(amount, limit int64) bool {
		return limit == unlimited || float64(amount)*float64(q.Duration) <= float64(limit)*float64(span)
	}
	return fits(u.records, q.BucketSize) && fits(u.bytes, int64(q.BucketBytes))
}
