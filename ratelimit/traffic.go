package ratelimit

import (
	"math"
	"time"
)

// traffic is what this node has seen of a scope's requests.
type traffic struct {
	scale  float64 // the provider's count of a prompt, over the estimate; 0 if unknown
	output float64 // tokens in a reply; 0 if unknown

	inFlight int
	grants   float64 // recent ones, fading over rateSpan
	granted  time.Time

	first    time.Time // the first grant
	answered bool
}

// A scope's first requests go carefully, since its limits are not yet known. A
// few go at once. When one is answered the rest follow, a gap apart. This lasts
// for slowStartTime at most, and never delays a request that cannot wait.
const (
	slowStartRequests = 3
	slowStartGap      = 25 * time.Millisecond
	slowStartTime     = 500 * time.Millisecond
)

// slowStart reports whether a request should wait for now.
func (tr *traffic) slowStart(now, deadline time.Time) bool {
	until := tr.first.Add(slowStartTime)
	if !now.Before(until) || deadline.Sub(until) < slowStartTime {
		return false
	}
	if tr.answered {
		return tr.inFlight > 0 && now.Sub(tr.granted) < slowStartGap
	}
	return tr.inFlight >= slowStartRequests
}

const rateSpan = 5 * time.Second

// begin counts a grant.
func (tr *traffic) begin(now time.Time) {
	tr.inFlight++
	if tr.first.IsZero() {
		tr.first = now
	}
	tr.grants = tr.rate(now)*rateSpan.Seconds() + 1
	tr.granted = now
}

// rate returns the recent grants each second.
func (tr *traffic) rate(now time.Time) float64 {
	return tr.grants * math.Exp(-now.Sub(tr.granted).Seconds()/rateSpan.Seconds()) / rateSpan.Seconds()
}

// observe moves the averages toward what the provider counted for one request.
func (tr *traffic) observe(estimate int64, u Usage) {
	if estimate >= minCached && u.prompt() > 0 {
		ratio := float64(u.prompt()) / float64(estimate)
		tr.scale = movingAverage(tr.scale, min(max(ratio, 0.5), 2))
	}
	tr.output = movingAverage(tr.output, float64(max(1, u.Output)))
}

// movingAverage moves an average an eighth of the way to a sample. Zero stands for no average yet.
func movingAverage(average, sample float64) float64 {
	if average == 0 {
		return sample
	}
	return average + (sample-average)/8
}
