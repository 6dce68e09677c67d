package probe

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/plan"
)

// A fleet is some schedules on one bus, before one provider.
type fleet struct {
	nodes   []*schedule
	sent    atomic.Int64
	failing atomic.Bool
	// dead has the nodes whose news no longer reaches the others.
	dead sync.Map
}

type bus struct {
	handlers *[]func([]byte)
	self     int
	dead     *sync.Map
}

func (b bus) Subscribe(_ string, handle func([]byte)) { *b.handlers = append(*b.handlers, handle) }

func (b bus) Publish(_ string, data []byte) {
	if _, dead := b.dead.Load(b.self); dead {
		return
	}
	for i, handle := range *b.handlers {
		if i != b.self {
			handle(data)
		}
	}
}

// A probe takes answerTime, or headerTimeout if the provider is silent.
const (
	answerTime    = 300 * time.Millisecond
	headerTimeout = 2 * time.Second
)

// The provider's words to the failed call stand in its Via.
func (f *fleet) send(_ context.Context, c Call) result {
	f.sent.Add(1)
	r := result{verdict: plan.Passed, sent: time.Now()}
	r.refusal, _ = strconv.ParseUint(c.Via, 10, 64)
	if f.failing.Load() {
		r.verdict, r.reason = plan.Failed, "down"
	}
	if c.stalled {
		time.Sleep(headerTimeout)
	} else {
		time.Sleep(answerTime)
	}
	r.ended = time.Now()
	return r
}

func inFleet(t *testing.T, size int, test func(*testing.T, *fleet)) {
	synctest.Test(t, func(t *testing.T) {
		f, handlers := new(fleet), new([]func([]byte))
		for i := range size {
			s := newSchedule(bus{handlers, i, &f.dead}, f.send)
			defer s.close()
			f.nodes = append(f.nodes, s)
		}
		test(t, f)
	})
}

var target = subjectID{"lab", "m"}

func (f *fleet) ask(node int, id subjectID, refusal uint64) plan.Verdict {
	i := f.nodes[node].inquire(id, refusal, Call{Via: strconv.FormatUint(refusal, 10)})
	i.Await(context.Background())
	verdict, _ := i.Verdict()
	return verdict
}

func TestAFleetSharesOneProbeInEachInterval(t *testing.T) {
	inFleet(t, 5, func(t *testing.T, f *fleet) {
		var requests sync.WaitGroup
		for i := range 2000 { // 20 seconds
			requests.Go(func() {
				if got := f.ask(i%5, target, 0); got != plan.Passed {
					t.Errorf("inquiry %d ended as %v", i, got)
				}
			})
			time.Sleep(10 * time.Millisecond)
		}
		requests.Wait()
		if sent := f.sent.Load(); sent < 10 || sent > 12 {
			t.Errorf("%d probes in 20 seconds", sent)
		}
	})
}

// stallInTurn has a request miss its deadline at each node, one after another.
func (f *fleet) stallInTurn() {
	for _, s := range f.nodes {
		s.inquire(target, 0, Call{stalled: true})
		time.Sleep(10 * time.Millisecond)
	}
}

func TestASilenceIsConfirmedInOneTimeoutWhicheverNodeDies(t *testing.T) {
	for victim := range 5 {
		inFleet(t, 5, func(t *testing.T, f *fleet) {
			f.failing.Store(true)
			f.stallInTurn()
			f.dead.Store(victim, true)
			time.Sleep(headerTimeout)
			for i, s := range f.nodes {
				if _, ok := s.failedLately(target); !ok && i != victim {
					t.Errorf("with node %d dead, node %d has heard of no failed probe", victim, i)
				}
			}
		})
	}
}

func TestASilenceCostsTwoProbesInEachInterval(t *testing.T) {
	inFleet(t, 5, func(t *testing.T, f *fleet) {
		for began := time.Now(); time.Since(began) < 10*interval; {
			f.stallInTurn()
		}
		if sent := f.sent.Load(); sent > 20 {
			t.Errorf("%d probes in 10 intervals", sent)
		}
	})
}

func TestAProbeThatShowsNothingLeavesWhatAnotherShowedMeanwhile(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		s, sent := f.nodes[0], time.Now()
		time.Sleep(headerTimeout)
		s.finish(target, result{verdict: plan.Failed, sent: sent, ended: time.Now()})
		s.finish(target, result{verdict: plan.Unknown, sent: sent, ended: time.Now()})
		if _, ok := s.failedLately(target); !ok {
			t.Error("the failed probe is forgotten")
		}
	})
}

func TestNoProbeOutlastsTheFailuresThatNobodyAwaits(t *testing.T) {
	inFleet(t, 1, func(t *testing.T, f *fleet) {
		var last *Inquiry
		for range 10 {
			last = f.nodes[0].inquire(target, 0, Call{})
			time.Sleep(interval / 20)
		}
		time.Sleep(2 * unsteadyFor)
		f.nodes[0].forget(time.Now())
		last.Await(t.Context())
		if sent, kept := f.sent.Load(), len(f.nodes[0].subjects); sent != 1 || kept != 0 {
			t.Errorf("%d probes were sent, and %d subjects are kept", sent, kept)
		}
	})
}

func TestAPassAnswersOnlyForTheSameRefusal(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		for i, step := range []struct {
			after   time.Duration
			refusal uint64
			sent    int64
		}{{0, 7, 1}, {time.Second, 7, 1}, {0, 8, 2}, {passLife, 8, 3}, {0, 0, 4}, {time.Millisecond, 0, 5}} {
			time.Sleep(step.after)
			if got := f.ask(i%2, target, step.refusal); got != plan.Passed || f.sent.Load() != step.sent {
				t.Errorf("step %d: %v after %d probes, want %d", i, got, f.sent.Load(), step.sent)
			}
			synctest.Wait()
		}
	})
}

func TestAfterAFailedProbeNoRequestIsBlamedForAWhile(t *testing.T) {
	inFleet(t, 2, func(t *testing.T, f *fleet) {
		f.failing.Store(true)
		if got := f.ask(0, target, 0); got != plan.Failed {
			t.Fatalf("got %v", got)
		}
		synctest.Wait()
		if reason, ok := f.nodes[1].failedLately(target); !ok || reason != "down" {
			t.Errorf("the other node has %q, %t", reason, ok)
		}
		f.failing.Store(false)
		time.Sleep(interval)
		if _, ok := f.nodes[1].failedLately(target); ok {
			t.Error("the outage is still believed")
		}
		if got := f.ask(1, target, 0); got != plan.Unknown {
			t.Errorf("soon after the outage a pass is %v", got)
		}
		time.Sleep(unsteadyFor)
		if got := f.ask(1, target, 0); got != plan.Passed {
			t.Errorf("long after the outage a pass is %v", got)
		}
	})
}

func TestMadeUpNamesCannotFloodAProviderOrKeepARequestWaiting(t *testing.T) {
	inFleet(t, 3, func(t *testing.T, f *fleet) {
		began := time.Now()
		var requests sync.WaitGroup
		for i := range 600 {
			requests.Go(func() { f.ask(i%3, subjectID{"lab", strconv.Itoa(i)}, 1) })
			synctest.Wait()
		}
		requests.Wait()
		took := time.Since(began)
		// Nodes that wake together may each take the same token.
		if most := providerBurst + int64(2*providerRate*took.Seconds()); f.sent.Load() > most || took > patience+time.Second {
			t.Errorf("%d probes in %v", f.sent.Load(), took)
		}
	})
}
