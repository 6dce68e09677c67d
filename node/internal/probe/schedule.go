package probe

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/spillway-gateway/spillway/node/internal/failfast"
	"github.com/spillway-gateway/spillway/node/internal/plan"
)

const (
	// interval is the least time between two probes of one subject, in the whole
	// fleet, but for a backup.
	interval = 2 * time.Second
	// stagger spreads the nodes whose turn comes together, so that the first can tell the rest.
	stagger = 200 * time.Millisecond
	// Clients choose model names, and so subjects. These bound a provider's probes
	// in each second, and at once.
	providerRate  = 5
	providerBurst = 20
	maxSubjects   = 4096
	// patience is how long an inquiry waits for a probe to be sent.
	patience = 3 * interval

	// A pass answers for the very same refusal for passLife.
	passLife = 10 * time.Second
	// A target that failed a probe within unsteadyFor may fail anything, so a pass
	// shows nothing.
	unsteadyFor = time.Minute
)

// A schedule decides when probes are sent, and which inquiries each answers.
type schedule struct {
	bus  Bus
	send func(context.Context, Call) result

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	mu       failfast.Mutex
	subjects map[subjectID]*subject
	limiters map[string]*rate.Limiter // by provider
}

type subjectID struct{ provider, name string }

// A subject is what is known of the probes of one target, or of one key's use of it.
type subject struct {
	notBefore time.Time // of the next probe
	latest    result
	failedAt  time.Time
	// lacksBackup is set while another node's probe is under way, and no second one is.
	lacksBackup bool

	// While an inquiry is due, a worker sends probes like the latest call that failed.
	waiting []*Inquiry
	call    Call
	working bool
}

// A result is how a probe fared.
type result struct {
	verdict     plan.Verdict
	reason      string // the provider's words, if it failed
	refusal     uint64 // the one that led to it
	sent, ended time.Time
}

// answers reports whether r is evidence about an inquiry's failure. A pass must
// have been sent after it, unless the same refusal came before the probe too.
func (r result) answers(i *Inquiry) bool {
	switch {
	case !r.sent.Before(i.began):
		return true
	case r.verdict == plan.Failed:
		return i.began.Sub(r.ended) < interval
	case r.verdict == plan.Passed:
		return i.refusal != 0 && i.refusal == r.refusal && i.began.Sub(r.ended) < passLife
	}
	return false
}

func newSchedule(bus Bus, send func(context.Context, Call) result) *schedule {
	s := &schedule{bus: bus, send: send, subjects: map[subjectID]*subject{}, limiters: map[string]*rate.Limiter{}}
	s.life, s.end = context.WithCancel(context.Background())
	bus.Subscribe(topic, s.hear)
	return s
}

func (s *schedule) close() {
	s.mu.Lock()
	s.end() // with the lock, so that no worker starts later
	s.mu.Unlock()
	s.workers.Wait()
}

// failedLately returns the provider's words to a probe that has only just failed.
func (s *schedule) failedLately(id subjectID) (reason string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub := s.subjects[id]
	if sub == nil || sub.latest.verdict != plan.Failed {
		return "", false
	}
	return sub.latest.reason, time.Since(sub.latest.ended) < interval
}

func (s *schedule) inquire(id subjectID, refusal uint64, c Call) *Inquiry {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	i := &Inquiry{schedule: s, id: id, began: now, refusal: refusal, done: make(chan struct{})}
	sub := s.subject(id)
	if sub == nil || s.life.Err() != nil {
		i.end(plan.Unknown, now)
		return i
	}
	if sub.latest.answers(i) {
		i.end(sub.latest.verdict, sub.latest.ended)
		return i
	}
	sub.waiting = append(sub.waiting, i)
	sub.call = c
	switch {
	case !now.Before(sub.notBefore):
		s.makeDue(sub, i, now)
	case c.stalled && sub.lacksBackup && !sub.working:
		s.sendBackup(id, sub, now)
	}
	return i
}

// sendBackup probes beside another node. A probe of a silent provider takes a whole
// timeout to fail. If its node were lost meanwhile, the fleet would go on sending
// requests there for as long again. s.mu is held.
func (s *schedule) sendBackup(id subjectID, sub *subject, now time.Time) {
	if !s.limiter(id.provider).AllowN(now, 1) {
		return
	}
	sub.lacksBackup = false
	call := sub.call
	s.workers.Go(func() { s.probe(id, call, true) })
}

// probe sends a probe now, and shares its result.
func (s *schedule) probe(id subjectID, call Call, backup bool) {
	s.tellSent(id, backup)
	r := s.send(s.life, call)
	s.finish(id, r)
	s.tellResult(id, r)
}

// hasten has a probe sent for an inquiry that still waits.
func (s *schedule) hasten(i *Inquiry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if verdict, _ := i.Verdict(); verdict == plan.Pending && !i.isDue() {
		s.makeDue(s.subjects[i.id], i, time.Now())
	}
}

// makeDue starts a subject's worker, if it has none. s.mu is held.
func (s *schedule) makeDue(sub *subject, i *Inquiry, now time.Time) {
	i.due = now
	switch {
	case s.life.Err() != nil:
		sub.answer(plan.Unknown, now, (*Inquiry).isDue)
	case !sub.working:
		sub.working = true
		s.workers.Go(func() { s.work(i.id, sub) })
	}
}

// forget drops the subjects of which nothing that is known still counts.
func (s *schedule) forget(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, sub := range s.subjects {
		if !sub.working && now.Sub(sub.notBefore) > unsteadyFor && now.Sub(sub.latest.ended) > unsteadyFor {
			sub.answer(plan.Unknown, now, func(*Inquiry) bool { return true })
			delete(s.subjects, id)
		}
	}
}

// subject returns nil if there is no room for a new one. s.mu is held.
func (s *schedule) subject(id subjectID) *subject {
	if sub := s.subjects[id]; sub != nil {
		return sub
	}
	if len(s.subjects) >= maxSubjects {
		return nil
	}
	s.subjects[id] = new(subject)
	return s.subjects[id]
}

// limiter returns a provider's limiter. s.mu is held.
func (s *schedule) limiter(provider string) *rate.Limiter {
	if s.limiters[provider] == nil {
		s.limiters[provider] = rate.NewLimiter(providerRate, providerBurst)
	}
	return s.limiters[provider]
}

// work probes a subject for as long as an inquiry is due.
func (s *schedule) work(id subjectID, sub *subject) {
	for {
		call, wait, ok := s.next(id, sub)
		switch {
		case !ok:
			return
		case wait > 0:
			select {
			case <-time.After(wait):
			case <-s.life.Done():
			}
		default:
			s.probe(id, call, false)
		}
	}
}

// next returns the call to probe now, or else how long to wait before asking
// again. It reports false when the worker is to end.
func (s *schedule) next(id subjectID, sub *subject) (call Call, wait time.Duration, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	closed := s.life.Err() != nil
	sub.answer(plan.Unknown, now, func(i *Inquiry) bool {
		overdue := i.isDue() && now.Sub(i.due) > patience
		return overdue || closed
	})
	switch {
	case !slices.ContainsFunc(sub.waiting, (*Inquiry).isDue):
		sub.working = false
		return Call{}, 0, false
	case now.Before(sub.notBefore):
		return Call{}, sub.notBefore.Sub(now), true
	case !s.limiter(id.provider).AllowN(now, 1):
		return Call{}, stagger + rand.N(stagger), true
	}
	sub.notBefore = now.Add(interval)
	sub.lacksBackup = false
	return sub.call, 0, true
}

// answer ends the waiting inquiries that pass a test.
func (sub *subject) answer(verdict plan.Verdict, now time.Time, test func(*Inquiry) bool) {
	sub.waiting = slices.DeleteFunc(sub.waiting, func(i *Inquiry) bool {
		if !test(i) {
			return false
		}
		i.end(verdict, now)
		return true
	})
}

// finish takes the result of a probe by any node.
func (s *schedule) finish(id subjectID, r result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub := s.subject(id)
	if sub == nil {
		return
	}
	sub.lacksBackup = false
	overlapped := r.sent.Before(sub.latest.ended)
	switch {
	case r.verdict == plan.Unknown && overlapped:
		sub.answer(r.verdict, r.ended, r.answers)
		return // what the other probe showed still holds
	case r.verdict == plan.Failed:
		sub.failedAt = r.ended
	case r.refusal == 0 && r.ended.Sub(sub.failedAt) < unsteadyFor:
		r.verdict = plan.Unknown
	}
	sub.latest = r
	sub.answer(r.verdict, r.ended, r.answers)
}
