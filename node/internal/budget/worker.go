package budget

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/sleep"
	"github.com/spillway-gateway/spillway/proto/ledgerpb"
	"github.com/spillway-gateway/spillway/ratelimit"
)

// retryInterval paces the requests that wait for others to settle.
const retryInterval = 100 * time.Millisecond

// A waiter is a request that waits for a reservation.
type waiter struct {
	Estimate
	limit    catalog.USD
	deadline time.Time

	// The tracker's worker sets these and closes done, unless the waiter has been withdrawn.
	done    chan struct{}
	verdict ledgerpb.Verdict
	spent   catalog.USD
	alone   bool // decided by this node, with no owner in reach
}

// wakeWorker has a tracker's worker look at it, and starts one if need be. s.mu is held.
func (s *Service) wakeWorker(tr *tracker) {
	signal(tr.wake)
	if !tr.working && s.ctx.Err() == nil {
		tr.working = true
		s.workers.Go(func() { s.work(tr) })
	}
}

// work asks a tracker's owner for this node's reservations, and broadcasts what the
// node has spent and reserved, until no request waits or runs. A tracker has one
// worker, with one call out at a time, so each statement takes in every grant that
// came before it.
func (s *Service) work(tr *tracker) {
	timer := time.NewTimer(statementInterval)
	defer timer.Stop()
	for {
		select {
		case <-tr.wake:
		case <-timer.C:
		case <-s.ctx.Done():
			return
		}
		if waiters, req := s.prepare(tr); len(waiters) > 0 {
			reply := s.askOwner(tr, req)
			if reply == nil {
				s.catchUp(tr)
			}
			s.answer(tr, waiters, req, reply)
		}
		statement, pause := s.endRound(tr)
		if data, err := proto.Marshal(statement); err == nil {
			s.cluster.Publish(subject, data)
		}
		if pause == 0 {
			return
		}
		timer.Reset(pause)
	}
}

// endRound returns the statement to broadcast, and the pause before the worker's
// next round. If that is zero, the worker is done.
func (s *Service) endRound(tr *tracker) (statement *ledgerpb.Statement, pause time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(tr.waiters) > 0:
		pause = retryInterval
	case tr.reserved > 0, len(tr.wake) > 0:
		pause = statementInterval
	default:
		tr.working = false
	}
	return tr.nextStatement(time.Now(), s.run), pause
}

// prepare returns tr's waiters, and a request for them all.
func (s *Service) prepare(tr *tracker) ([]*waiter, *ledgerpb.ReserveRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(tr.waiters) == 0 {
		return nil, nil
	}
	now := time.Now()
	spent, _ := tr.totals(now)
	newest := tr.waiters[len(tr.waiters)-1] // it has seen the latest catalog
	req := &ledgerpb.ReserveRequest{Statement: tr.nextStatement(now, s.run), Limit: int64(newest.limit), Spent: int64(spent)}
	for _, w := range tr.waiters {
		req.Estimates = append(req.Estimates, &ledgerpb.Estimate{Likely: int64(w.Likely), Most: int64(w.Most)})
	}
	return slices.Clone(tr.waiters), req
}

// askOwner returns nil if the owner is out of reach, or if this node is on the
// smaller side of a split, where the owner is not the only one.
func (s *Service) askOwner(tr *tracker, req *ledgerpb.ReserveRequest) *ledgerpb.ReserveResponse {
	owner := s.cluster.Owner(tr.scope())
	if owner.ID == s.cluster.Self().ID {
		return s.decideAsOwner(s.ctx, tr, req)
	}
	if contact := s.beats.Contact(); !contact.Majority || slices.Contains(contact.Silent, owner.ID) {
		return nil
	}
	conn, err := s.cluster.Dial(owner.ID)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	reply, err := ledgerpb.NewBudgetsClient(conn).Reserve(ctx, req)
	if err != nil || len(reply.Verdicts) != len(req.Estimates) {
		s.log.Debug("a budget's owner did not answer", "owner", owner.Name, "error", err)
		return nil
	}
	return reply
}

// catchUp learns what was spent while this node was out of touch, before it takes
// a share of what it thinks is left. Its first calls after a pause may fail on
// connections that closed meanwhile, so it tries for callTimeout.
func (s *Service) catchUp(tr *tracker) {
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	for {
		contact := s.beats.Contact()
		if !contact.Majority {
			return
		}
		if s.refresh(ctx, tr, contact) {
			return
		}
		if !sleep.For(ctx, beatPoll) {
			return
		}
	}
}

// answer ends the waiters that reply has decided. With no reply, this node decides alone.
func (s *Service) answer(tr *tracker, waiters []*waiter, req *ledgerpb.ReserveRequest, reply *ledgerpb.ReserveResponse) {
	var contact ratelimit.Contact
	if reply == nil {
		contact = s.beats.Contact()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if reply == nil {
		reply = tr.decideAlone(now, req, contact)
	} else {
		tr.cutOff = nil
		tr.floor = max(tr.floor, catalog.USD(reply.Spent))
	}
	verdicts := make(map[*waiter]ledgerpb.Verdict, len(waiters))
	for i, w := range waiters {
		verdicts[w] = reply.Verdicts[i]
	}
	var waiting []*waiter
	for _, w := range tr.waiters {
		verdict, asked := verdicts[w]
		waitsOn := verdict == ledgerpb.Verdict_VERDICT_WAIT && now.Before(w.deadline)
		if !asked || waitsOn {
			waiting = append(waiting, w)
			continue
		}
		if verdict == ledgerpb.Verdict_VERDICT_GRANTED {
			tr.reserved += w.Most
		}
		if verdict == ledgerpb.Verdict_VERDICT_SPENT {
			tr.refusedAt = max(tr.refusedAt, catalog.USD(req.Limit))
		}
		w.verdict = verdict
		w.limit = catalog.USD(req.Limit)
		w.spent = catalog.USD(reply.Spent)
		w.alone = tr.cutOff != nil
		close(w.done)
	}
	tr.waiters = waiting
}
