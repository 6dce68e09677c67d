package ratelimit

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/spillway-gateway/spillway/proto/quotapb"
)

// A world is a fleet, its network and a provider, run from a seed on a
// simulated clock.
type world struct {
	t      *testing.T
	rand   *rand.Rand
	now    time.Duration
	events events
	count  int

	net      network
	hosts    []*host
	provider *provider
	pool     []Candidate
	requests []*request

	calls   int
	onGrant func(*host, *Ticket)
	onCall  func(*host, *quotapb.Call) // may change the call
}

// A network says what happens to each message.
type network struct {
	loss, repeat float64
	jitter       time.Duration // the most that is added to a message's delay
	replay       time.Duration // the most that a repeat comes after the original
	drop         func(*quotapb.Bulletin) bool
}

func stormy() network {
	return network{loss: 0.1, repeat: 0.1, jitter: 150 * time.Millisecond, replay: 3 * time.Second}
}

// A host runs a node.
type host struct {
	*Node
	world *world
	name  string
	skew  time.Duration
	// While frozen, all that it would do is kept for later.
	frozen  bool
	backlog []func(time.Time)
	side    int
	alive   []string // as gossip has it
	pool    *Pool
	wake    time.Time

	tickets map[*Ticket]func()
	callers map[uint64]caller
}

type caller struct {
	host *host
	node *Node
}

func newWorld(t *testing.T, seed uint64, nodes int) *world {
	w := &world{t: t, rand: rand.New(rand.NewPCG(seed, 0)), provider: newProvider()}
	for range nodes {
		w.join()
	}
	return w
}

// seeds runs a test from several seeds.
func seeds(t *testing.T, test func(t *testing.T, seed uint64)) {
	t.Parallel()
	for seed := range uint64(*seedCount) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, seed) })
	}
}

func (w *world) join() *host {
	h := &host{world: w, name: fmt.Sprint("n", len(w.hosts))}
	w.hosts = append(w.hosts, h)
	h.boot()
	w.gossip()
	return h
}

// boot starts a process that remembers nothing.
func (h *host) boot() {
	w := h.world
	node := NewNode(Config{Self: h.name, Boot: w.rand.Uint64(), Owner: h.owner})
	h.Node = node
	h.pool = nil
	h.wake = time.Time{}
	h.tickets = map[*Ticket]func(){}
	h.callers = map[uint64]caller{}
	var beat func()
	beat = func() {
		if h.Node == node {
			if !h.frozen {
				h.do(node.Beat)
			}
			w.after(BeatInterval, beat)
		}
	}
	w.after(w.upTo(BeatInterval), beat)
}

func (h *host) kill() { h.Node = nil }

func (h *host) thaw() {
	backlog := h.backlog
	h.frozen = false
	h.backlog = nil
	for _, f := range backlog {
		h.do(f)
	}
}

func (h *host) owner(scope string) string {
	score := func(node string) uint64 { return xxhash.Sum64String(node + scope) }
	best := h.name
	for _, node := range h.alive {
		if score(node) > score(best) {
			best = node
		}
	}
	return best
}

// gossip tells each node who is alive on its side.
func (w *world) gossip() {
	for _, h := range w.hosts {
		h.gossip()
	}
}

func (h *host) gossip() {
	if h.frozen {
		return
	}
	var roster []string
	before := h.alive
	h.alive = nil
	for _, other := range h.world.hosts {
		roster = append(roster, other.name)
		if h.reaches(other) && !other.frozen {
			h.alive = append(h.alive, other.name)
			if h.Node != nil && !slices.Contains(before, other.name) {
				h.ExpectBeats(other.name)
			}
		}
	}
	h.do(func(now time.Time) { h.SetMembers(now, roster) })
}

func (h *host) reaches(other *host) bool { return other.Node != nil && other.side == h.side }

func (h *host) clock() time.Time {
	return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(h.world.now + h.skew)
}

// do calls the node, and carries out what it asks.
func (h *host) do(f func(now time.Time)) {
	w, node := h.world, h.Node
	if node == nil {
		return
	}
	if h.frozen {
		h.backlog = append(h.backlog, f)
		return
	}
	f(h.clock())
	out := node.Ready(h.clock())
	for _, b := range out.Bulletins {
		for _, to := range w.hosts {
			if to != h && (w.net.drop == nil || !w.net.drop(b)) {
				h.transmit(to, func(now time.Time) { to.Receive(now, b) })
			}
		}
	}
	for _, r := range out.Reports {
		to := w.host(r.To)
		h.transmit(to, func(now time.Time) { to.Receive(now, r.Message) })
	}
	for _, c := range out.Calls {
		w.calls++
		if w.onCall != nil {
			w.onCall(h, c.Message)
		}
		to, from := w.host(c.To), caller{h, node}
		if !h.transmit(to, func(now time.Time) {
			to.callers[c.Message.GetId()] = from
			to.Serve(now, c.Message)
		}) && h.side == to.side {
			from.fail(c.Message.GetId())
		}
	}
	for _, a := range out.Answers {
		c := h.callers[a.GetId()]
		if !h.transmit(c.host, func(now time.Time) { c.host.Answered(now, a) }) && h.side == c.host.side {
			c.fail(a.GetId())
		}
	}
	if !out.Wake.IsZero() && !out.Wake.Equal(h.wake) {
		h.wake = out.Wake
		w.after(out.Wake.Sub(h.clock()), func() { h.do(func(time.Time) {}) })
	}
	for _, t := range out.Decided {
		if t.Refusal == nil && w.onGrant != nil {
			w.onGrant(h, t)
		}
		if then := h.tickets[t]; then != nil {
			delete(h.tickets, t)
			w.after(0, then)
		}
	}
}

// fail breaks a call's connection. Across a split it would only hang.
func (c caller) fail(id uint64) {
	c.host.world.after(5*time.Millisecond, func() {
		if c.host.Node == c.node {
			c.host.do(func(now time.Time) { c.node.Failed(now, id) })
		}
	})
}

// transmit reports whether the message will arrive.
func (h *host) transmit(to *host, deliver func(now time.Time)) bool {
	w := h.world
	if !h.reaches(to) || w.rand.Float64() < w.net.loss {
		return false
	}
	delay := time.Millisecond + w.upTo(w.net.jitter)
	w.after(delay, func() { to.do(deliver) })
	if w.rand.Float64() < w.net.repeat {
		w.after(delay+w.upTo(w.net.replay), func() { to.do(deliver) })
	}
	return true
}

func (w *world) host(name string) *host {
	return w.hosts[slices.IndexFunc(w.hosts, func(h *host) bool { return h.name == name })]
}

func (w *world) anyHost() *host {
	for {
		if h := w.hosts[w.rand.IntN(len(w.hosts))]; h.Node != nil {
			return h
		}
	}
}

func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(d) + 1))
}

func (w *world) after(d time.Duration, f func()) {
	w.count++
	heap.Push(&w.events, event{w.now + d, w.count, f})
}

// run advances the clock.
func (w *world) run(d time.Duration) {
	end := w.now + d
	for len(w.events) > 0 && w.events[0].at <= end {
		e := heap.Pop(&w.events).(event)
		w.now = e.at
		e.f()
	}
	w.now = end
}

type event struct {
	at    time.Duration
	order int
	f     func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(event)) }
func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].order < e[j].order
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}
