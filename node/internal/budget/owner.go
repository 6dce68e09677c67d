package budget

import (
	"context"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/sleep"
	"github.com/spillway-gateway/spillway/proto/ledgerpb"
	"github.com/spillway-gateway/spillway/ratelimit"
)

// beatPoll is how often an owner that waits for the next beats looks for them.
const beatPoll = 20 * time.Millisecond

// A lease is what an owner may grant on the strength of the last beats.
//
// An owner finds out that it is cut off only a second and a half later, and by then
// it could have granted a whole budget that the majority will grant again. So after
// each round of beats it grants no more than it could have granted alone: its share
// of what remained. For more than that, it waits for the next round.
type lease struct {
	heard    time.Time   // when a majority had beaten
	snapshot             // of what was spent then
	granted  catalog.USD // since then
}

// decideAsOwner answers req for the whole fleet. It returns nil if this node cannot
// be sure, within callTimeout, that no other is doing the same.
func (s *Service) decideAsOwner(ctx context.Context, tr *tracker, req *ledgerpb.ReserveRequest) *ledgerpb.ReserveResponse {
	asked := time.Now()
	for time.Since(asked) < callTimeout {
		contact := s.beats.Contact()
		if !contact.Majority {
			return nil
		}
		caughtUp := !contact.Heard.IsZero()
		if caughtUp {
			if !s.refresh(ctx, tr, contact) {
				return nil
			}
			if reply := s.decideOnLease(tr, req, contact, asked); reply != nil {
				return reply
			}
		}
		if !sleep.For(ctx, beatPoll) {
			return nil
		}
	}
	return nil
}

// refresh reports whether a majority has told this node of tr since it was last
// out of touch, and asks them if not. Broadcasts that it missed are not repeated.
func (s *Service) refresh(ctx context.Context, tr *tracker, contact ratelimit.Contact) bool {
	if s.gatheredAt(tr).After(contact.Lost) {
		return true
	}
	began := time.Now()
	if !s.gather(ctx, []*tracker{tr}, true) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	tr.gathered = began
	return true
}

func (s *Service) gatheredAt(tr *tracker) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return tr.gathered
}

// decideOnLease returns nil if req must wait for the next beats.
func (s *Service) decideOnLease(tr *tracker, req *ledgerpb.ReserveRequest, contact ratelimit.Contact, asked time.Time) *ledgerpb.ReserveResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if contact.Heard.After(tr.lease.heard) {
		tr.lease = lease{heard: contact.Heard, snapshot: tr.snapshot(now, s.run)}
	}
	reply, granted := tr.decide(now, req, catalog.USD(req.Limit))
	heardSince := contact.Heard.After(asked) || contact.Members == 1
	withinShare := tr.lease.granted+granted <= tr.lease.share(req, contact.Members)
	if granted > 0 && !heardSince && !withinShare {
		return nil
	}
	tr.lease.granted += granted
	tr.runs[req.Statement.Run].reserved += granted
	return reply
}

// decideAlone answers req on a node that has no owner to rely on. It may use its
// share of what remained, however long the cut lasts. s.mu is held.
func (tr *tracker) decideAlone(now time.Time, req *ledgerpb.ReserveRequest, contact ratelimit.Contact) *ledgerpb.ReserveResponse {
	run := req.Statement.Run
	if tr.cutOff == nil {
		tr.cutOff = new(tr.snapshot(now, run))
		if !tr.lease.heard.IsZero() && tr.lease.heard.Equal(contact.Heard) {
			// What it has spent since the last beats is part of its share.
			tr.cutOff = new(tr.lease.snapshot)
		}
	}
	own := tr.runs[run]
	used := own.spent - tr.cutOff.own + own.reserved
	reply, granted := tr.decide(now, req, tr.cutOff.share(req, contact.Members)-used)
	own.reserved += granted
	return reply
}
