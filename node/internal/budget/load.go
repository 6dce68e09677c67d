package budget

import (
	"context"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/cluster"
	"github.com/spillway-gateway/spillway/cluster/catalog"
)

const (
	// All trackers are checked against the ledger soon after the members change, and
	// less and less often while they do not.
	shortestReloadPause = time.Second
	longestReloadPause  = time.Minute
	// loadTimeout is the longest that a new tracker keeps requests waiting for the
	// ledger. After that it counts what the running nodes know, until the ledger answers.
	loadTimeout = 3 * time.Second
)

// Run keeps the trackers until ctx ends, which must be after the last request has.
func (s *Service) Run(ctx context.Context) {
	defer s.workers.Wait()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.cancel()
	}()
	changed := s.cluster.Changed()
	members := s.cluster.Members()
	pause := shortestReloadPause
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
			// An edit of the catalog costs nothing here: a tracker opens when it is first used.
			changed = s.cluster.Changed()
			if latest := s.cluster.Members(); !slices.EqualFunc(members, latest, sameLiveness) {
				members = latest
				pause = shortestReloadPause
				timer.Reset(0)
			}
		case <-s.opened:
			if trackers := s.newTrackers(); len(trackers) > 0 {
				s.load(ctx, trackers, trackers)
			}
		case <-timer.C:
			if trackers := s.allTrackers(); len(trackers) > 0 {
				s.load(ctx, trackers, nil)
			}
			timer.Reset(pause)
			pause = min(2*pause, longestReloadPause)
		}
	}
}

func sameLiveness(a, b cluster.Member) bool { return a.ID == b.ID && a.Alive == b.Alive }

// newTrackers returns the trackers that have been opened since the last load.
func (s *Service) newTrackers() []*tracker {
	s.mu.Lock()
	defer s.mu.Unlock()
	trackers := s.unloaded
	s.unloaded = nil
	return trackers
}

// allTrackers opens a tracker for every budget, and returns all that are still of use.
func (s *Service) allTrackers() (trackers []*tracker) {
	now := time.Now()
	limits := allLimits(s.cluster.Catalog(), now)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(now)
	for _, l := range limits {
		s.tracker(l.period)
	}
	for _, tr := range s.trackers {
		trackers = append(trackers, tr)
	}
	s.unloaded = nil
	return trackers
}

// load fills trackers from the ledger, and from what the other nodes know of those
// that are asked for (nil for all). It waits for neither beyond loadTimeout.
func (s *Service) load(ctx context.Context, trackers, askFor []*tracker) {
	timeout := time.NewTimer(loadTimeout)
	defer timeout.Stop()

	// One read at a time, so that they do not pile up on a disk that hangs. What
	// is missed meanwhile comes with the next check of all trackers.
	var read chan struct{}
	if s.reading.CompareAndSwap(false, true) {
		earliest := slices.MinFunc(trackers, func(a, b *tracker) int { return a.begins().Compare(b.begins()) })
		read = make(chan struct{})
		s.workers.Go(func() {
			s.readLedger(ctx, earliest.begins())
			s.reading.Store(false)
			close(read)
		})
	}
	s.gather(ctx, askFor, false)
	if read != nil {
		select {
		case <-read:
		case <-timeout.C:
			s.log.Warn("the ledger is slow to give past spend; until it does, budgets count only what running nodes remember")
		}
	}
	s.markLoaded(trackers...)
}

// readLedger raises every tracker to what the ledger has for it since a time.
func (s *Service) readLedger(ctx context.Context, since time.Time) {
	spending, err := s.ledger.Spending(ctx, since, callTimeout)
	if err != nil && ctx.Err() == nil {
		s.log.Error("cannot read past spend from the ledger; budgets count only what running nodes remember", "error", err)
	}
	type periodRun struct {
		period
		run int64
	}
	sums := map[periodRun]catalog.USD{}
	for _, spend := range spending {
		for p := range periodsOf(spend.Client, spend.Team, spend.Day) {
			sums[periodRun{p, spend.Run}] += spend.Cost
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for key, spent := range sums {
		if tr := s.trackers[key.period]; tr != nil {
			tr.raise(key.run, spent)
		}
	}
}

func (s *Service) markLoaded(trackers ...*tracker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, tr := range trackers {
		if !tr.isLoaded() {
			close(tr.loaded)
		}
	}
}

// open returns a period's tracker once it is loaded, or has had loadTimeout for that.
func (s *Service) open(ctx context.Context, p period) (*tracker, error) {
	tr := s.trackerOf(p)
	if tr.isLoaded() {
		return tr, nil
	}
	select {
	case <-tr.loaded:
	case <-time.After(time.Until(tr.opened.Add(loadTimeout))):
		s.markLoaded(tr)
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	}
	return tr, nil
}

// forget drops the periods that no request can still belong to. s.mu is held.
func (s *Service) forget(now time.Time) {
	over := func(p period) bool { return now.Sub(p.ends()) > time.Hour }
	for p := range s.spent {
		if over(p) {
			delete(s.spent, p)
		}
	}
	for p, tr := range s.trackers {
		if over(p) && tr.isLoaded() && !tr.working {
			delete(s.trackers, p)
		}
	}
}
