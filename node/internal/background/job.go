package background

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/budget"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/pool"
	"github.com/spillway-gateway/spillway/node/internal/sleep"
	"github.com/spillway-gateway/spillway/providers"
)

// A Job follows one response until it is billed.
type Job struct {
	Pending
	service *Service
	place   ledger.Place
	final   chan *ledger.Row
	ended   chan Ending
}

const (
	// A response is polled after a quarter of the time that it has been followed, within these bounds.
	shortestPause, longestPause = time.Second, 30 * time.Second
	pollTimeout                 = 30 * time.Second
	// maxMisses is how many polls in a row must find a response gone. News of its
	// usage, from a node that has just deleted it, may be on its way.
	maxMisses = 3
	// giveUpAfter is how long one run of a node follows a response.
	giveUpAfter = 24 * time.Hour
)

func (s *Service) newJob(p Pending) *Job {
	return &Job{Pending: p, service: s, place: p.Row.Served, final: make(chan *ledger.Row, 1), ended: make(chan Ending, 1)}
}

// HandOver gives the job the row of its request, once that has ended.
func (j *Job) HandOver(row *ledger.Row) { j.final <- row }

// resume follows a response that an earlier run may have billed, just before it stopped.
func (j *Job) resume() {
	switch billed, ok := j.inLedger(); {
	case !ok:
	case billed:
		j.service.remove(j.Pending)
	default:
		j.follow(nil)
	}
}

// follow waits for the response to end, and bills it. After a restart there is no tab.
func (j *Job) follow(tab *budget.Tab) {
	s := j.service
	ending, ok := j.await()
	if !ok {
		return
	}
	step := j.bill(ending)
	if tab == nil {
		tab = s.config.Budgets.Reopen(s.config.Pool.Table().Catalog, j.Row.Client, j.Row.Team, j.Row.Start)
	}
	if step.Cost != nil {
		tab.Charge(*step.Cost)
	}
	tab.Release()
	s.config.Record(j.Row)
	if _, written := j.inLedger(); written {
		s.remove(j.Pending)
	}
}

// inLedger waits until the ledger has written all that it was given, and reports
// whether it has the job's row. If the node stops first, ok is false.
func (j *Job) inLedger() (found, ok bool) {
	s := j.service
	for {
		found, err := s.config.Ledger.Has(context.WithoutCancel(s.life), j.Row.ID)
		if err == nil {
			return found, true
		}
		if !sleep.For(s.life, shortestPause) {
			return false, false
		}
	}
}

// await returns the response's ending, which is zero if that cannot be learned.
// It reports false if the node stops first.
func (j *Job) await() (Ending, bool) {
	began := time.Now()
	for misses := 0; misses < maxMisses && time.Since(began) < giveUpAfter; {
		pause := min(max(time.Since(began)/4, shortestPause), longestPause)
		select {
		case e := <-j.ended:
			return e, true
		case <-j.service.life.Done():
			return Ending{}, false
		case <-time.After(pause):
		}
		switch e, gone := j.poll(); {
		case e.Ended():
			return e, true
		case gone:
			misses++
		default:
			misses = 0
		}
	}
	return Ending{}, true
}

// poll asks the provider for the response. Any failure but its being gone is left for the next poll.
func (j *Job) poll() (_ Ending, gone bool) {
	s := j.service
	select {
	case s.polls <- struct{}{}:
		defer func() { <-s.polls }()
	case <-s.life.Done():
		return Ending{}, false
	}
	table := s.config.Pool.Table()
	key, err := table.Key(j.place.Provider, j.place.Key)
	if err != nil || key.Disabled || key.Err() != nil {
		return Ending{}, err != nil
	}
	ctx, cancel := context.WithTimeout(s.life, pollTimeout)
	defer cancel()
	claim := s.config.Memory.Spare()
	defer claim.Release()
	candidate := pool.Candidate{Target: new(table.Target(j.place.Provider, j.place.Model)), Key: key}
	reply, _, failure := s.config.Pool.Send(ctx, candidate, providers.Poll(j.ID), pool.Options{Region: j.Region, Via: j.Via, Hold: claim.Set})
	if failure != nil {
		return Ending{}, failure.Class == providers.NotFound || failure.Class == providers.Unsupported
	}
	defer reply.Close()
	ending, _ := EndingOf(j.place.Provider, reply)
	return ending, false
}

// bill completes the row, and returns the step that started the response.
func (j *Job) bill(e Ending) *ledger.Step {
	why := "It ran in the background, and the provider never told its usage."
	if e.Ended() {
		why = fmt.Sprintf("It ran in the background, and its status after %s was %.40s.", time.Since(j.Row.Start).Round(time.Second), e.Status)
	}
	j.Row.Why = strings.TrimSpace(j.Row.Why + " " + why)

	table := j.service.config.Pool.Table()
	target := table.Target(j.place.Provider, j.place.Model)
	target.Price = j.Price
	step := &j.Row.Steps[len(j.Row.Steps)-1]
	step.Bill(ledger.Terms{Catalog: table.Catalog, Target: target, Mode: j.Mode, At: j.Row.Start.Add(step.At)}, e.billable(j.Prompt, step.Usage.Output))
	return step
}

// billable returns the ending's usage, or if the provider gave no count, estimates of
// the prompt and of the output that was streamed to the client.
func (e Ending) billable(prompt, streamed int64) providers.Usage {
	usage := e.Usage
	switch {
	case usage.Input+usage.CacheRead+usage.CacheWrite > 0:
	case e.Failed() && usage.Output+streamed == 0: // as for any reply that fails before it produces anything
		usage = providers.Usage{}
	default:
		usage.Input = prompt
		usage.Output = max(usage.Output, streamed)
		usage.Estimated = true
	}
	return usage
}
