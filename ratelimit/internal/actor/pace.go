package actor

import (
	"math"
	"time"

	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
)

const (
	// searchStep is the requests per second that each grant adds to a first
	// guess. Under load the rate doubles in about two seconds.
	searchStep = 0.4
	// A measured rate is resumed at backoff of itself, regained after regainTime
	// of steady demand, and passed ever faster after that.
	backoff    = 0.9
	regainTime = 20 * time.Second
	// Two measurements agree if they are within tolerance, or one request.
	tolerance = 0.07
	// guessLife is how long after its last 429 a scope counts as unlimited again.
	guessLife = 5 * time.Minute
)

// A pace finds the rate of a scope whose provider throttles without saying why.
//
// At a 429 the provider's bucket is empty. So if demand was steady between two
// 429s, what got through between them is the provider's rate. After a 429 the
// pace rises quickly in search of the next. Once two measurements agree it stays
// just under them, and tests higher slowly. 429s that come of the provider's
// load and not of ours seldom agree, so they do not keep the pace down.
type pace struct {
	measured float64 // requests per second; 0 if not yet
	steady   bool    // two measurements have agreed

	since      time.Time     // the last 429
	grants     int           // since then
	backlogged time.Duration // for how much of that time requests waited
	ticked     time.Time
}

func (p *pace) throttled(now time.Time, set bucket.Set, guess float64) bucket.Set {
	rate := guess
	elapsed := now.Sub(p.since)
	switch b := set.Find(bucket.Guessed); {
	case b == nil:
		p.measured = 0
		p.steady = false
	case p.grants <= 1:
		// A straggler from the last 429, or a probe that failed: nothing new.
		rate = b.Rate()
	case p.backlogged > elapsed/2:
		through := float64(p.grants - 1)
		p.steady = p.measured > 0 && math.Abs(through-p.measured*elapsed.Seconds()) <= max(1, tolerance*through)
		p.measured = through / elapsed.Seconds()
		rate = backoff * p.measured
	default:
		p.measured = 0
		p.steady = false
	}
	p.since = now
	p.ticked = now
	p.grants = 0
	p.backlogged = 0
	return append(set.Without(bucket.Guessed), bucket.New(paced(rate), bucket.Guessed, 0, now))
}

func (p *pace) granted(now time.Time, set bucket.Set) {
	if b := set.Find(bucket.Guessed); b != nil {
		p.grants++
		if !p.steady {
			b.Resize(now, paced(b.Rate()+searchStep))
		}
	}
}

func (p *pace) tick(now time.Time, set bucket.Set, backlogged bool) bucket.Set {
	b := set.Find(bucket.Guessed)
	if b == nil {
		return set
	}
	if p.since.IsZero() { // inherited from the last owner
		*p = pace{measured: b.Rate(), steady: true, since: now, ticked: now}
	}
	if backlogged {
		p.backlogged += now.Sub(p.ticked)
	}
	p.ticked = now
	if now.Sub(p.since) > guessLife && !backlogged {
		*p = pace{}
		return set.Without(bucket.Guessed)
	}
	if p.steady {
		x := p.backlogged.Seconds() / regainTime.Seconds()
		b.Resize(now, paced(p.measured*(backoff+(1-backoff)*x*x*x*x)))
	}
	return set
}

// paced returns a window of rate requests per second. Nothing is known of the
// provider's burst, so it allows two seconds' worth. An hour's span keeps slow
// rates precise.
func paced(rate float64) bucket.Window {
	const fastest = 1e9 // growth must not overflow
	rate = min(rate, fastest)
	return bucket.Window{
		Measure: bucket.Requests, Per: time.Hour,
		Limit: max(1, int64(math.Round(rate*time.Hour.Seconds()))),
		Burst: max(2, int64(2*rate)),
	}
}
