package ratelimit

import (
	"fmt"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/proto/quotapb"
)

// mostRunning follows the most grants that live nodes have had open at once.
func (w *world) mostRunning() *int {
	var most int
	w.onGrant = func(*host, *Ticket) {
		running := 0
		for _, h := range w.hosts {
			if h.Node != nil && h.scopes[w.scopeOf(0)] != nil {
				running += h.scopes[w.scopeOf(0)].traffic.inFlight
			}
		}
		most = max(most, running)
	}
	return &most
}

// gossipWithin tells each node who is alive, at a time of its own.
func (w *world) gossipWithin(span time.Duration) {
	for _, h := range w.hosts {
		w.after(w.upTo(span), h.gossip)
	}
}

func (h *host) restart() {
	h.boot()
	h.gossip()
}

func TestConcurrencyHoldsAcrossAChangeOfOwner(t *testing.T) {
	changes := map[string]func(*world, *host){
		"clean restart": func(w *world, h *host) {
			h.do(h.Stop)
			h.kill()
			w.gossipWithin(300 * time.Millisecond)
			w.run(w.upTo(2 * time.Second))
			h.restart()
			w.gossipWithin(time.Second)
		},
		"restart that gossip misses": func(_ *world, h *host) { h.restart() },
		"kill": func(w *world, h *host) {
			h.kill()
			w.run(4 * time.Second)
			w.gossipWithin(time.Second)
		},
		"join": func(w *world, old *host) {
			for w.ownerOf(0) == old {
				w.join()
			}
		},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			seeds(t, func(t *testing.T, seed uint64) {
				limit := []int{1, 4, 10}[seed%3]
				w := newWorld(t, seed, 3+2*int(seed%2))
				w.keys(1, Limits{Concurrency: limit}, Limits{})
				w.net.jitter = 50 * time.Millisecond
				w.provider.latency = 3 * time.Second
				most := w.mostRunning()
				w.stream(float64(limit), 30*time.Second, Ask{MaxWait: time.Minute})
				w.run(5*time.Second + w.upTo(3*time.Second))
				change(w, w.ownerOf(0))
				w.run(20 * time.Second)
				if served := w.provider.reached("", w.now-7*time.Second, w.now); *most != limit || served < 2*limit {
					t.Errorf("limit %d: %d ran at once, and %d began in the last 7s", limit, *most, served)
				}
			})
		})
	}
}

// A node that is slow to start has been on the roster for long when it comes up. It
// owns scopes from then on, and its first beats may be lost while the bus connects.
func TestLimitsHoldWhileTheFirstBeatsOfAnOwnerAreLost(t *testing.T) {
	for name, limits := range map[string]Limits{"burst": rpm(1, 12), "concurrency": {Concurrency: 12}} {
		t.Run(name, func(t *testing.T) {
			seeds(t, func(t *testing.T, seed uint64) {
				w := newWorld(t, seed, 3)
				w.keys(1, limits, Limits{})
				w.provider.latency = time.Hour
				late := w.ownerOf(0)
				late.kill()
				w.gossip()
				w.run(3 * time.Second)

				w.net.drop = func(b *quotapb.Bulletin) bool { return b.GetFrom().GetNode() == late.name }
				late.boot()
				w.gossip()
				w.burst(60, nil, 10*time.Second)
				w.run(time.Second)
				w.net.drop = nil
				w.run(3 * time.Second)
				if sent := w.provider.reached("", 0, w.now); sent != 12 {
					t.Errorf("%d requests were sent under a limit of 12", sent)
				}
			})
		})
	}
}

func TestOwnerThatComesUpAndNeverBeatsIsStoodInFor(t *testing.T) {
	w := newWorld(t, 0, 3)
	w.keys(1, rpm(60, 12), Limits{})
	late, other := w.ownerOf(0), w.followerOf(0)
	late.kill()
	w.gossip()
	w.run(3 * time.Second)
	late.boot()
	w.gossip()
	late.side = 1
	if r := other.one(Ask{MaxWait: time.Minute}); r.key == "" || r.waited > 2*time.Second {
		t.Errorf("a request waited %v, with refusal %+v", r.waited, r.refusal)
	}
}

func TestHandoverRefusesNoRequestThatHasRoom(t *testing.T) {
	seeds(t, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 3)
		w.keys(1, Limits{Concurrency: 300}, Limits{})
		w.run(time.Second)
		w.ownerOf(0).kill()
		w.stream(10, 10*time.Second, Ask{})
		w.after(5*time.Second, w.gossip)
		w.run(20 * time.Second)
		for _, r := range w.requests {
			if r.key == "" || r.waited > 3*time.Second {
				t.Fatalf("a request that came at %v waited %v, with refusal %+v", r.began, r.waited, r.refusal)
			}
		}
	})
}

func TestSlotPassesWithoutWaitingForABeat(t *testing.T) {
	w := newWorld(t, 0, 3)
	w.keys(1, Limits{Concurrency: 1}, Limits{})
	w.run(time.Second)
	w.burst(20, nil, time.Minute)
	w.run(20 * (w.provider.latency + 10*time.Millisecond))
	if w.failures() > 0 {
		t.Errorf("%d of 20 requests have not had their turn", w.failures())
	}
}

func TestStoppedNodeFreesItsSlotsAtOnce(t *testing.T) {
	w := newWorld(t, 0, 3)
	w.keys(1, Limits{Concurrency: 1}, Limits{})
	w.provider.latency = time.Hour
	h := w.followerOf(0)
	h.send(request{Ask: Ask{MaxWait: time.Minute}})
	w.run(2 * time.Second)
	h.do(h.Stop)
	h.kill()
	w.provider.latency = 0
	if r := w.ownerOf(0).one(Ask{MaxWait: time.Minute}); r.key == "" || r.waited > BeatInterval {
		t.Errorf("the next request waited %v, with refusal %+v", r.waited, r.refusal)
	}
}

func TestThawedOwnerDoesNotGrantOnWhatItKnew(t *testing.T) {
	seeds(t, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 3)
		w.keys(1, Limits{Concurrency: 4}, Limits{})
		w.provider.latency = time.Minute
		w.run(time.Second)
		frozen, other := w.ownerOf(0), w.followerOf(0)
		most := w.mostRunning()
		frozen.frozen = true
		for range 4 {
			frozen.send(request{Ask: Ask{MaxWait: time.Hour}})
			other.send(request{Ask: Ask{MaxWait: time.Hour}})
		}
		w.after(4*time.Second, w.gossip)
		w.run(15 * time.Second)
		frozen.thaw()
		w.gossipWithin(time.Second)
		w.run(5 * time.Minute)
		if *most != 4 || w.failures() > 0 {
			t.Errorf("%d ran at once under a limit of 4, and %d failed", *most, w.failures())
		}
	})
}

func TestContactFollowsTheBeats(t *testing.T) {
	w := newWorld(t, 0, 3)
	h := w.hosts[0]
	expect := func(when, want string) {
		t.Helper()
		now := h.clock()
		c := h.Contact(now)
		got := fmt.Sprintf("majority=%t silent=%v heard=%t lost=%t", c.Majority, c.Silent, now.Sub(c.Heard) <= BeatInterval, now.Sub(c.Lost) <= time.Second)
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", when, got, want)
		}
	}
	expect("at the start", "majority=true silent=[] heard=false lost=false")
	w.run(time.Second)
	expect("once all have beaten", "majority=true silent=[] heard=true lost=false")
	w.hosts[2].kill()
	w.run(2 * time.Second)
	expect("with one dead", "majority=true silent=[n2] heard=true lost=false")
	h.ExpectBeats("n2")
	expect("just after it is said to have come up", "majority=true silent=[] heard=true lost=false")
	w.run(2 * time.Second)
	expect("when it has not beaten after all", "majority=true silent=[n2] heard=true lost=false")
	h.side = 1
	w.run(time.Second)
	expect("just cut off", "majority=true silent=[n2] heard=false lost=false")
	w.run(time.Second)
	expect("cut off", "majority=false silent=[n1 n2] heard=false lost=true")
	h.side = 0
	w.run(2 * time.Second)
	h.frozen = true
	w.run(5 * time.Second)
	h.thaw()
	expect("thawed, with old beats read", "majority=true silent=[n2] heard=false lost=true")
	w.run(2 * time.Second)
	expect("caught up", "majority=true silent=[n2] heard=true lost=false")
}
