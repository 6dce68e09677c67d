package budget

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/proto/ledgerpb"
	"github.com/spillway-gateway/spillway/providers"
)

// A Tab is what one request has reserved in its client's and its team's budgets.
// It belongs to one goroutine.
type Tab struct {
	service      *Service
	client, team string
	start        time.Time
	limits       []limit

	// The same amount is reserved in each of trackers.
	reserved catalog.USD
	trackers []*tracker
}

// Open returns the tab of a request that began at start, which decides the
// periods that it counts in. The tab must be released.
func (s *Service) Open(c *catalog.Catalog, client string, start time.Time) *Tab {
	entry, _ := c.Client(client)
	return &Tab{service: s, client: client, team: entry.Team, start: start, limits: limitsOf(c, client, start)}
}

// Bound reports whether any budget applies.
func (t *Tab) Bound() bool { return len(t.limits) > 0 }

// Reserve sets aside an estimate in place of what the tab held. If requests in
// flight have reserved what is left, it waits up to maxWait for them to settle.
// A disk or a peer that does not answer adds a few seconds to that at most.
func (t *Tab) Reserve(ctx context.Context, e Estimate, maxWait time.Duration) *providers.Failure {
	if len(t.trackers) > 0 && e.Most <= t.reserved {
		return nil
	}
	t.Release()
	if e.Most == 0 {
		return nil
	}
	t.reserved = e.Most
	deadline := time.Now().Add(maxWait)
	for _, l := range t.limits {
		w := &waiter{Estimate: e, limit: l.usd, deadline: deadline, done: make(chan struct{})}
		tr, err := t.service.open(ctx, l.period)
		if err == nil {
			err = t.service.await(ctx, tr, w)
		}
		if err != nil || w.verdict != ledgerpb.Verdict_VERDICT_GRANTED {
			t.Release()
			return refusal(ctx, l.period, w, err)
		}
		t.trackers = append(t.trackers, tr)
	}
	return nil
}

func (s *Service) enqueue(tr *tracker, w *waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tr.waiters = append(tr.waiters, w)
	s.wakeWorker(tr)
}

// await returns nil once a waiter has its verdict.
func (s *Service) await(ctx context.Context, tr *tracker, w *waiter) error {
	s.enqueue(tr, w)
	select {
	case <-w.done:
		return nil
	case <-ctx.Done():
	case <-s.ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(tr.waiters, w)
	if i < 0 {
		return nil
	}
	tr.waiters = slices.Delete(tr.waiters, i, i+1)
	return cmp.Or(ctx.Err(), s.ctx.Err())
}

// Charge counts what an attempt cost, and releases what was reserved for it. An
// attempt that cost nothing leaves the reservation for the next.
func (t *Tab) Charge(cost catalog.USD) {
	if cost <= 0 {
		return
	}
	s := t.service
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range periodsOf(t.client, t.team, t.start) {
		s.spent[p] += cost
		if tr := s.trackers[p]; tr != nil {
			tr.raise(s.run, s.spent[p])
			s.wakeWorker(tr)
		}
	}
	t.release()
}

// Release gives back what the tab has reserved, if anything.
func (t *Tab) Release() {
	if len(t.trackers) > 0 {
		t.service.mu.Lock()
		defer t.service.mu.Unlock()
		t.release()
	}
}

func (t *Tab) release() {
	for _, tr := range t.trackers {
		tr.reserved -= t.reserved
		t.service.wakeWorker(tr)
	}
	t.trackers = nil
}

// refusal tells a client why it got no reservation. Only a budget that is truly
// spent takes the form that stops an agent from retrying.
func refusal(ctx context.Context, p period, w *waiter, err error) *providers.Failure {
	fail := func(class providers.Class, retryAfter time.Duration, format string, args ...any) *providers.Failure {
		return &providers.Failure{Class: class, RetryAfter: retryAfter, Message: fmt.Sprintf(format, args...)}
	}
	const soon = 5 * time.Second
	budget := fmt.Sprintf("the budget of %s %q (%s a %s)", p.kind, p.name, Dollars(w.limit), p.per)
	resets := fmt.Sprintf("it resets on %s UTC, unless an operator raises it sooner", p.ends().Format("2006-01-02 at 15:04"))
	switch left := w.limit - w.spent; {
	case ctx.Err() != nil:
		return fail(providers.Canceled, 0, "the client hung up")
	case err != nil:
		return fail(providers.Unavailable, time.Second, "this node is shutting down")
	case w.verdict == ledgerpb.Verdict_VERDICT_SPENT && left <= 0:
		return fail(providers.BudgetSpent, 0, "%s is spent; %s", budget, resets)
	case w.verdict == ledgerpb.Verdict_VERDICT_SPENT:
		return fail(providers.BudgetSpent, 0, "%s is nearly spent: %s is left, and this request may cost %s; %s", budget, Dollars(left), Dollars(w.Likely), resets)
	case w.alone:
		return fail(providers.Throttled, soon, "this node is cut off from its cluster, and its share of %s does not cover this request; try again shortly", budget)
	default:
		return fail(providers.Throttled, soon, "requests in flight have reserved the %s that is left of %s; try again when they have ended", Dollars(left), budget)
	}
}

// Dollars writes an amount for people: in cents, or as finely as a small one needs.
func Dollars(u catalog.USD) string {
	if u < 0 {
		return "-" + Dollars(-u)
	}
	unit := catalog.Dollar / 100
	for u > 0 && u < 10*unit && unit > 1 {
		unit /= 10
	}
	rounded := (u + unit/2) / unit * unit
	whole, fraction, _ := strings.Cut(rounded.String(), ".")
	padding := strings.Repeat("0", max(0, 2-len(fraction)))
	return "$" + whole + "." + fraction + padding
}
