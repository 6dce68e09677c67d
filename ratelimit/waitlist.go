package ratelimit

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// ticketBytes is charged for each waiting request besides its body, for its
// connection and goroutines. It also bounds their number.
const ticketBytes = 32 << 10

// A waitList counts the requests that wait at this node, and the bytes that they take.
type waitList struct {
	tickets map[uint64]*Ticket
	bytes   int64
	// These are parts of bytes.
	clients    map[string]int64
	background int64
}

func newWaitList() waitList {
	return waitList{tickets: map[uint64]*Ticket{}, clients: map[string]int64{}}
}

func (t *Ticket) bytes() int64 { return int64(t.ask.Bytes) + ticketBytes }

func (l *waitList) has(t *Ticket) bool { return l.tickets[t.id] != nil }

func (l *waitList) join(t *Ticket) {
	if !l.has(t) {
		l.tickets[t.id] = t
		l.bytes += t.bytes()
		l.clients[t.ask.Client] += t.bytes()
		if t.ask.Background {
			l.background += t.bytes()
		}
	}
}

func (l *waitList) leave(t *Ticket) {
	if l.has(t) {
		delete(l.tickets, t.id)
		l.bytes -= t.bytes()
		l.clients[t.ask.Client] -= t.bytes()
		if t.ask.Background {
			l.background -= t.bytes()
		}
		if l.clients[t.ask.Client] == 0 {
			delete(l.clients, t.ask.Client)
		}
	}
}

// backlogged reports whether t's client has other requests waiting here.
func (l *waitList) backlogged(t *Ticket) bool {
	taken := l.clients[t.ask.Client]
	if l.has(t) {
		taken -= t.bytes()
	}
	return taken > 0
}

// newestFirst returns the waiting tickets.
func (l *waitList) newestFirst() []*Ticket {
	return slices.SortedFunc(maps.Values(l.tickets), func(a, b *Ticket) int { return cmp.Compare(b.id, a.id) })
}

// newestOfLargest returns the newest ticket of the client that has the most bytes,
// if that is more than floor. It looks only at the tickets that pass a test.
func (l *waitList) newestOfLargest(floor int64, among func(*Ticket) bool) *Ticket {
	var found *Ticket
	most := floor
	for _, t := range l.tickets {
		taken := l.clients[t.ask.Client]
		newerOfEqual := taken == most && found != nil && t.id > found.id
		if among(t) && (taken > most || newerOfEqual) {
			found = t
			most = taken
		}
	}
	return found
}

// evictionFor returns the ticket that must leave a full list before t does, or nil.
// Background work leaves first, down to a tenth of the list. Otherwise it is one
// of a client that has more than t's does.
func (l *waitList) evictionFor(t *Ticket) *Ticket {
	floor := l.clients[t.ask.Client] + t.bytes()
	if 10*l.background <= l.bytes {
		return l.newestOfLargest(floor, func(*Ticket) bool { return true })
	}
	if !t.ask.Background {
		floor = 0
	}
	return l.newestOfLargest(floor, func(other *Ticket) bool { return other.ask.Background })
}

// makeRoom finds room in the wait list for t, at the expense of others. So a flood
// cannot shut out everyone else.
func (n *Node) makeRoom(now time.Time, t *Ticket, wait time.Duration) *Refusal {
	l := &n.waiting
	for !l.has(t) && l.bytes+t.bytes() > n.config.MaxQueuedBytes {
		full := &Refusal{Cause: Throttled, RetryAfter: wait, Reason: "this node's queue is full"}
		evicted := l.evictionFor(t)
		if evicted == nil {
			return full
		}
		n.withdraw(now, evicted)
		n.decide(now, evicted, full)
	}
	return nil
}
