package budget

import (
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/proto/ledgerpb"
)

// A node repeats its statement every statementInterval. If it falls silent, its
// reservations lapse after reservationLife.
const (
	statementInterval = time.Second
	reservationLife   = 5 * time.Second
)

// A tracker is what this node knows of one budget in one period. The service's lock
// covers it.
type tracker struct {
	period
	opened time.Time
	// loaded is closed once the ledger has been read into it, or has had its time.
	loaded chan struct{}
	runs   map[int64]*runTotals // by run
	// floor is the highest total spend that another node has told of.
	floor catalog.USD
	// refusedAt is the highest limit under which any node has refused a request.
	refusedAt catalog.USD

	// The rest is about this node's own requests.
	reserved catalog.USD
	sequence uint64
	waiters  []*waiter
	working  bool
	wake     chan struct{}
	// cutOff is how things stood when the owner went out of reach, while it is.
	cutOff *snapshot

	// These are an owner's.
	lease    lease
	gathered time.Time // when it last asked a majority, and was answered
}

// runTotals are what one run has spent and reserved, by its latest statement.
type runTotals struct {
	spent, reserved catalog.USD
	sequence        uint64
	heard           time.Time
}

// A snapshot is what had been spent at some moment: in all, and by this node's run.
type snapshot struct {
	spent, own catalog.USD
}

// share returns one node's part of what remained of req's limit.
func (s snapshot) share(req *ledgerpb.ReserveRequest, nodes int) catalog.USD {
	return (catalog.USD(req.Limit) - s.spent) / catalog.USD(nodes)
}

func newTracker(p period) *tracker {
	return &tracker{period: p, opened: time.Now(), loaded: make(chan struct{}), runs: map[int64]*runTotals{}, wake: make(chan struct{}, 1)}
}

func (tr *tracker) isLoaded() bool {
	select {
	case <-tr.loaded:
		return true
	default:
		return false
	}
}

// raise notes that a run has spent at least so much.
func (tr *tracker) raise(run int64, spent catalog.USD) *runTotals {
	totals := tr.runs[run]
	if totals == nil {
		totals = &runTotals{}
		tr.runs[run] = totals
	}
	totals.spent = max(totals.spent, spent)
	return totals
}

// apply takes in a statement, and reports whether it is its run's latest.
func (tr *tracker) apply(now time.Time, s *ledgerpb.Statement) bool {
	totals := tr.raise(s.Run, catalog.USD(s.Spent))
	tr.refusedAt = max(tr.refusedAt, catalog.USD(s.RefusedAt))
	if s.Sequence <= totals.sequence {
		return false
	}
	totals.reserved = catalog.USD(s.Held)
	totals.sequence = s.Sequence
	totals.heard = now
	return true
}

// emptyStatement returns a statement that only names the period.
func (p period) emptyStatement() *ledgerpb.Statement {
	return &ledgerpb.Statement{Kind: p.kind, Name: p.name, Per: string(p.per), StartUnix: p.start}
}

func (tr *tracker) statement(run int64, sequence uint64, reserved catalog.USD) *ledgerpb.Statement {
	s := tr.emptyStatement()
	s.Run = run
	s.Sequence = sequence
	s.Spent = int64(tr.runs[run].spent)
	s.Held = int64(reserved)
	s.RefusedAt = int64(tr.refusedAt)
	return s
}

// statements returns what every run has spent, and what this node's own has reserved.
func (tr *tracker) statements(own int64) (all []*ledgerpb.Statement) {
	for run := range tr.runs {
		if run == own {
			// One short of the worker's latest, which may be on its way in a call.
			all = append(all, tr.statement(run, max(1, tr.sequence)-1, tr.reserved))
		} else {
			all = append(all, tr.statement(run, 0, 0))
		}
	}
	return all
}

// nextStatement returns the next statement of this node's run.
func (tr *tracker) nextStatement(now time.Time, run int64) *ledgerpb.Statement {
	tr.sequence++
	s := tr.statement(run, tr.sequence, tr.reserved)
	tr.apply(now, s)
	return s
}

// totals adds up all runs. The reservations of one that has fallen silent do not count.
func (tr *tracker) totals(now time.Time) (spent, reserved catalog.USD) {
	for _, run := range tr.runs {
		spent += run.spent
		if now.Sub(run.heard) < reservationLife {
			reserved += run.reserved
		}
	}
	return max(spent, tr.floor), reserved
}

func (tr *tracker) snapshot(now time.Time, own int64) snapshot {
	spent, _ := tr.totals(now)
	return snapshot{spent, tr.runs[own].spent}
}

// decide answers a run's requests in order, with no more than most to give. Each
// may go if its likely cost fits beside the worst that those in flight can cost, so
// a budget is overrun by no more than the last reply. A caller that uses the reply
// must add granted to what the run has reserved.
func (tr *tracker) decide(now time.Time, req *ledgerpb.ReserveRequest, most catalog.USD) (reply *ledgerpb.ReserveResponse, granted catalog.USD) {
	tr.floor = max(tr.floor, catalog.USD(req.Spent))
	spent, reserved := tr.totals(now)
	left := catalog.USD(req.Limit) - spent
	free := min(left-reserved, most)
	reply = &ledgerpb.ReserveResponse{Spent: int64(spent), Verdicts: make([]ledgerpb.Verdict, len(req.Estimates))}
	for i, e := range req.Estimates {
		switch likely := max(1, catalog.USD(e.Likely)); {
		case likely > left:
			reply.Verdicts[i] = ledgerpb.Verdict_VERDICT_SPENT
		case likely > free:
			free = 0 // smaller requests do not pass it
		default:
			reply.Verdicts[i] = ledgerpb.Verdict_VERDICT_GRANTED
			free -= catalog.USD(e.Most)
			granted += catalog.USD(e.Most)
		}
	}
	return reply, granted
}
