package ratelimit

import (
	"time"

	"github.com/spillway-gateway/spillway/ratelimit/internal/actor"
	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
)

// An Ask is a request for one attempt's worth of quota.
type Ask struct {
	Pool    *Pool
	MaxWait time.Duration

	// A queue is shared between teams by Weight, and equally within a team.
	Client, Team string
	Weight       int
	// Background requests wait behind the others, but keep at least a tenth of each limit.
	Background bool

	Conversation string // "" if it is part of none
	InputTokens  int64  // an estimate
	MaxOutput    int64  // 0 if there is no cap
	Bytes        int    // of memory, while it waits

	// Thread names a part of the conversation that has a prompt of its own, such as
	// a sub-agent's. It is "" for the main one.
	Thread string
	// Aside is set if no turn will follow the request. It goes where its
	// conversation is, but does not move it.
	Aside bool
	// Opening is set if no turn can have come before the request.
	Opening bool
	// LongCache is set if the request asks for the longer cache lifetime.
	LongCache bool

	// Each of these may be nil. They take a candidate's index.
	Skip   func(int) bool // never to be used
	Avoid  func(int) bool // has just failed this request
	Prefer func(int) bool // holds state that the request refers to
	Slow   func(int) bool // is much slower than others, so a new conversation avoids it

	// HasFallback says that the caller has somewhere else to go, and would
	// rather be refused than sent through an open breaker.
	HasFallback bool
}

// A Ticket follows one Ask. Once it is decided it is either refused or granted,
// and a granted one must be settled.
type Ticket struct {
	Refusal   *Refusal // nil if granted
	Candidate int
	Waited    time.Duration
	Called    bool // another node had to be asked

	ask             Ask
	id              uint64
	stage           stage
	began, deadline time.Time
	thread          thread

	choice   choice        // the latest
	reserved []reservation // in the first scopes of its path; once granted, in all
	wait     *wait         // for the next, while queued

	refused map[*scope]time.Duration // where it did not fit, and what it would have waited
	passed  []obstacle               // at the latest choice
	grant   grant
}

type stage uint8

const (
	unplaced stage = iota // in Node.unplaced
	asleep                // until the next review
	queued                // in a scope's queue, here or at its owner
	granted
	started  // its reply has begun
	finished // refused, cancelled or settled
)

// A Refusal says why an Ask cannot be granted.
type Refusal struct {
	Cause      Cause
	RetryAfter time.Duration // the true wait, however long; 0 if waiting will not help
	Reason     string
}

// Acquire begins to find quota for ask. Ready reports when the ticket is decided.
func (n *Node) Acquire(now time.Time, ask Ask) *Ticket {
	if !ask.Pool.merged {
		n.mergeIntoAccounts(now, ask.Pool)
	}
	t := &Ticket{ask: ask, id: n.nextID(), began: now, deadline: now.Add(max(0, ask.MaxWait))}
	n.unplaced = append(n.unplaced, t)
	return t
}

// Decided reports whether t has been granted or refused.
func (t *Ticket) Decided() bool { return t.stage >= granted }

// Cancel gives up a ticket that has not been used, granted or not.
func (n *Node) Cancel(now time.Time, t *Ticket) {
	if t.Decided() {
		n.Settle(now, t, Outcome{Cause: Unsent})
		return
	}
	n.withdraw(now, t)
	n.waiting.leave(t)
	t.stage = finished
}

// place chooses a candidate for t, and grants, refuses or queues it.
func (n *Node) place(now time.Time, t *Ticket) {
	if t.stage != unplaced {
		return
	}
	n.release(now, t, bucket.Amounts{})
	c, refusal := n.choose(now, t)
	if n.awaitsLastTurn(now, t, c) {
		n.sleep(t, t.began.Add(turnDelay))
		return
	}
	if refusal == nil && c.wait > 0 && t.deadline.After(now) {
		refusal = n.makeRoom(now, t, c.wait)
	}
	if refusal != nil {
		n.decide(now, t, refusal)
		return
	}
	n.enter(now, t, c)
}

// noteRefusal notes that w's scope could not serve it in time.
func (n *Node) noteRefusal(w *wait, needed time.Duration) {
	if t := w.ticket; t != nil {
		if t.refused == nil {
			t.refused = map[*scope]time.Duration{}
		}
		t.refused[w.scope] = max(needed, time.Millisecond)
		n.placeAgain(t)
	}
}

// sleep puts t off until the next review, which will be by the given time.
func (n *Node) sleep(t *Ticket, until time.Time) {
	t.stage = asleep
	n.nextReview = earliest(n.nextReview, until)
	n.waiting.join(t)
}

// placeAgain has Ready place t again. t may be nil.
func (n *Node) placeAgain(t *Ticket) {
	if t != nil {
		t.stage = unplaced
		n.unplaced = append(n.unplaced, t)
	}
}

// endWait removes and returns a wait, or nil if it has already ended.
func (n *Node) endWait(id uint64) *wait {
	w := n.waits[id]
	if w == nil {
		return nil
	}
	delete(n.waits, id)
	if w.at != here {
		delete(w.scope.tally.waiting, id)
		w.scope.tally.changed = n.nextID()
	}
	if w.ticket != nil {
		w.ticket.wait = nil
	}
	return w
}

// withdraw takes t out of its queue, and hands back what it has reserved. A call
// stays open, so that a grant which is already on its way can be handed back too.
func (n *Node) withdraw(now time.Time, t *Ticket) {
	n.release(now, t, bucket.Amounts{})
	w := t.wait
	if w == nil {
		return
	}
	t.wait = nil
	w.ticket = nil
	sc := w.scope
	if w.at == here {
		n.deliver(now, sc, sc.actor.RefuseWhere(now, func(other actor.Waiter) bool { return other.ID == w.id })...)
		n.serveSoon(sc)
		return
	}
	delete(sc.tally.waiting, w.id)
	sc.view.Remove(w.item)
	n.reportSoon(sc)
}

func (n *Node) decide(now time.Time, t *Ticket, refusal *Refusal) {
	t.stage = granted
	if refusal != nil {
		t.stage = finished
	}
	t.Refusal = refusal
	t.Waited = now.Sub(t.began)
	n.waiting.leave(t)
	n.out.Decided = append(n.out.Decided, t)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// earliest takes the zero time to mean never.
func earliest(a, b time.Time) time.Time {
	bIsSooner := !b.IsZero() && b.Before(a)
	if a.IsZero() || bIsSooner {
		return b
	}
	return a
}
