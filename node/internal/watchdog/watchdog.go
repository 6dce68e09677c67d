// Package watchdog finds out when a node's requests are stuck. Four times a
// second it passes through each lock that a request needs, and counts the rounds
// for which it is kept waiting.
//
// Load must not look like a deadlock, since a node that steps aside leaves its
// load to the others. So time is counted in rounds, which a process that is
// frozen or short of CPU does not get, and a wait counts for little while
// requests go on ending.
package watchdog

import (
	"context"
	"runtime"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/sleep"
)

const (
	round = 250 * time.Millisecond
	// A check is stuck after quietRounds in a row in which no request was served
	// to its end. Streams that are past a lock may end for minutes after it
	// jams, so it is also stuck after busyRounds of any kind.
	quietRounds = 20
	busyRounds  = 120
)

// A Check passes through the locks of one part of the request path.
type Check struct {
	Part string
	Pass func()
}

// Config describes a watchdog. Set every field.
type Config struct {
	Checks []Check
	// Served counts the requests that have been served to their end.
	Served func() uint64
	// Changed is called with the part that is stuck, and with "" once none is.
	Changed func(part string)
}

// Run watches until ctx ends. It cannot wait for a check that is stuck.
func Run(ctx context.Context, c Config) {
	passes := make([]pass, len(c.Checks))
	served, stuck := c.Served(), ""
	for sleep.For(ctx, round) {
		runtime.Gosched() // behind all that waits for a processor, which a lock's holder may
		before := served
		served = c.Served()
		part := ""
		for i, check := range c.Checks {
			passes[i].advance(check, served != before)
			if part == "" && passes[i].stuck {
				part = check.Part
			}
		}
		if part != stuck {
			stuck = part
			c.Changed(part)
		}
	}
}

// A pass is one run of a check.
type pass struct {
	done          chan struct{}
	rounds, quiet int
	stuck         bool
}

// advance counts a round of waiting, or begins the next pass if this one is over.
func (p *pass) advance(check Check, served bool) {
	if p.isOver() {
		done := make(chan struct{})
		*p = pass{done: done}
		go func() {
			defer close(done)
			check.Pass()
		}()
		return
	}
	p.rounds++
	p.quiet++
	if served {
		p.quiet = 0
	}
	p.stuck = p.stuck || p.quiet >= quietRounds || p.rounds >= busyRounds
}

func (p *pass) isOver() bool {
	select {
	case <-p.done:
		return true
	default:
		return p.done == nil
	}
}
