package budget

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/spillway-gateway/spillway/cluster/catalog"
)

// A Balance is how one budget stands in its current period.
type Balance struct {
	// Kind is [Client] or [Team].
	Kind  string         `json:"kind"`
	Name  string         `json:"name"`
	Per   catalog.Period `json:"per"`
	Limit catalog.USD    `json:"limit_usd"`
	Spent catalog.USD    `json:"spent_usd"`
	// Held is reserved by requests in flight. Left does not count it.
	Held   catalog.USD `json:"held_usd"`
	Left   catalog.USD `json:"left_usd"`
	Resets time.Time   `json:"resets"`
}

// Balances returns every budget, after asking the other nodes for their latest.
func (s *Service) Balances(ctx context.Context) ([]Balance, error) {
	return s.latestBalances(ctx, allLimits(s.cluster.Catalog(), time.Now()))
}

// BalancesOf is Balances for the budgets that bind one client: its own, and then
// its team's.
func (s *Service) BalancesOf(ctx context.Context, client string) ([]Balance, error) {
	return s.latestBalances(ctx, limitsOf(s.cluster.Catalog(), client, time.Now()))
}

// Balances returns the budgets that bind a request as this node knows them,
// without waiting. It leaves out any that has yet to be read from the ledger.
func (t *Tab) Balances() []Balance {
	if !t.Bound() {
		return nil
	}
	return t.service.knownBalances(t.limits)
}

// latestBalances is knownBalances, after the ledger and the other nodes have been asked.
func (s *Service) latestBalances(ctx context.Context, limits []limit) ([]Balance, error) {
	trackers := s.trackersOf(limits)
	for _, tr := range trackers {
		if _, err := s.open(ctx, tr.period); err != nil {
			return nil, err
		}
	}
	if len(trackers) > 0 {
		s.gather(ctx, trackers, false)
	}
	return s.knownBalances(limits), nil
}

func (s *Service) trackersOf(limits []limit) (trackers []*tracker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range limits {
		trackers = append(trackers, s.tracker(l.period))
	}
	return trackers
}

// knownBalances returns the balances of the trackers that are loaded, as they stand. It
// has the others loaded.
func (s *Service) knownBalances(limits []limit) (balances []Balance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, l := range limits {
		if tr := s.tracker(l.period); tr.isLoaded() {
			balances = append(balances, tr.balance(l.usd, now))
		}
	}
	return balances
}

func (tr *tracker) balance(limit catalog.USD, now time.Time) Balance {
	spent, reserved := tr.totals(now)
	return Balance{
		Kind: tr.kind, Name: tr.name, Per: tr.per, Resets: tr.ends(),
		Limit: limit, Spent: spent, Held: reserved, Left: max(0, limit-spent),
	}
}

// A Gauge is a balance with what decides its alerts.
type Gauge struct {
	Balance
	Thresholds []catalog.Fraction
	// Refusing is set once the limit has kept a request from being served.
	Refusing bool
}

// Gauges returns every budget as this node knows it, without waiting. One whose
// past is still being read shows too little spend.
func (s *Service) Gauges() []Gauge {
	now := time.Now()
	limits := allLimits(s.cluster.Catalog(), now)
	gauges := make([]Gauge, len(limits))
	for i, l := range limits {
		gauges[i] = s.gauge(l, now)
	}
	return gauges
}

// gauge takes the lock for one budget only, so that requests pass between them.
func (s *Service) gauge(l limit, now time.Time) Gauge {
	s.mu.Lock()
	defer s.mu.Unlock()
	tr := s.tracker(l.period)
	return Gauge{Balance: tr.balance(l.usd, now), Thresholds: l.budget.Thresholds(), Refusing: tr.refusedAt >= l.usd}
}

// warnAt is the share of a budget at which operators are told.
const warnAt = 0.9

// Notices tells an operator of the budgets that are spent, or nearly. It does
// not wait for other nodes.
func (s *Service) Notices() (notices []string) {
	for _, b := range s.knownBalances(allLimits(s.cluster.Catalog(), time.Now())) {
		if b.Used() >= warnAt && b.Limit > 0 {
			notices = append(notices, fmt.Sprintf("The %s %s has spent %s of its %s for the %s. The budget resets on %s UTC.",
				b.Kind, b.Name, Dollars(b.Spent), Dollars(b.Limit), b.Per, b.Resets.Format("2006-01-02 at 15:04")))
		}
	}
	return notices
}

// Used returns the share of the budget that is spent, which may be over 1.
func (b Balance) Used() float64 {
	if b.Limit == 0 {
		return 1
	}
	return float64(b.Spent) / float64(b.Limit)
}

// writeMetrics writes one series for each budget in the catalog.
func (s *Service) writeMetrics(w io.Writer) {
	for _, b := range s.knownBalances(allLimits(s.cluster.Catalog(), time.Now())) {
		metrics.WriteGaugeFloat64(w, fmt.Sprintf("spillway_budget_used_ratio{kind=%q,name=%q}", b.Kind, b.Name), b.Used())
	}
}
