package ratelimit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/proto/quotapb"
	"github.com/spillway-gateway/spillway/ratelimit/internal/affinity"
	"github.com/spillway-gateway/spillway/ratelimit/internal/hold"
)

// Config describes a node.
type Config struct {
	Self string
	// Boot is random, and new each time the process starts.
	Boot uint64
	// Owner returns the member that owns a scope. Call [Node.SetMembers]
	// whenever its answers may have changed.
	Owner func(scope string) string
	// MaxQueuedBytes bounds the bodies of waiting requests; 0 means 256 MiB.
	MaxQueuedBytes int64
}

// A Node is one gateway's part in the fleet's quota. It is not safe for
// concurrent use.
type Node struct {
	config  Config
	sender  *quotapb.Sender
	process string // how other nodes name sender
	lastID  uint64
	roster  roster

	scopes   map[string]*scope
	holds    *hold.Table
	failures map[hold.Subject]failureRun // toward opening a breaker
	moves    affinity.Moves
	turns    affinity.Turns

	waiting waitList         // tickets that are not yet decided
	waits   map[uint64]*wait // their places in queues, here or on other nodes

	// Work left for Ready.
	unplaced   []*Ticket            // they need a candidate
	unserved   []*scope             // their queues may have room to move
	urgent     []*scope             // their tallies should not wait for a beat
	timers     map[*scope]time.Time // when the head of each queue will have room
	wake       time.Time            // no later than the first of timers
	reviewDue  bool                 // the waiting tickets should be reconsidered
	nextReview time.Time            // for tickets that sleep; zero if none do

	out   Output
	parts int // in the last of out.Bulletins
}

// An Output is what a node needs done.
type Output struct {
	Decided   []*Ticket           // granted or refused
	Bulletins []*quotapb.Bulletin // for every other node's Receive
	Reports   []Report
	Calls     []Call
	Abandoned []uint64          // ids of calls whose answers are no longer wanted
	Answers   []*quotapb.Answer // to calls given to Serve
	Recalls   []Recall          // for Replay
	Held      []Hold            // holds that this node has just begun
	Wake      time.Time         // when to call Ready again; zero for no need
}

// A Call is for another node's [Node.Serve]. Give its answer to [Node.Answered],
// or report that there will be none to [Node.Failed].
type Call struct {
	To      string
	Message *quotapb.Call
}

// A Report is for one other node's [Node.Receive].
type Report struct {
	To      string
	Message *quotapb.Bulletin
}

// NewNode returns a node that is alone until [Node.SetMembers] says otherwise.
func NewNode(config Config) *Node {
	config.MaxQueuedBytes = cmp.Or(config.MaxQueuedBytes, 256<<20)
	sender := &quotapb.Sender{Node: config.Self, Boot: config.Boot}
	return &Node{
		config:   config,
		sender:   sender,
		process:  processOf(sender),
		lastID:   config.Boot >> 1, // ids only rise, and differ between processes
		roster:   newRoster(config.Self),
		scopes:   map[string]*scope{},
		holds:    hold.NewTable(),
		failures: map[hold.Subject]failureRun{},
		waiting:  newWaitList(),
		waits:    map[uint64]*wait{},
		timers:   map[*scope]time.Time{},
	}
}

// SetMembers gives the cluster's roster, dead members included.
func (n *Node) SetMembers(now time.Time, members []string) {
	n.roster.set(now, members)
	for _, sc := range n.sortedScopes() {
		sc.owner = n.ownerOf(sc.name)
		n.updateRole(now, sc)
	}
	n.reviewDue = true
}

// ExpectBeats says that a member has just come up, and so may own scopes before its
// first beat arrives. It is given the usual time to beat. Until then this node calls
// it, since a share used here would come on top of the whole limit that it grants.
// Call it before [Node.SetMembers].
func (n *Node) ExpectBeats(member string) { n.roster.expected[member] = n.roster.beats }

// Ready finishes the work that other methods began, and returns what came of it.
func (n *Node) Ready(now time.Time) Output {
	n.noticeStall(now)
	if !n.wake.IsZero() && !now.Before(n.wake) {
		n.fireTimers(now)
	}
	sleeperDue := !n.nextReview.IsZero() && !now.Before(n.nextReview)
	if n.reviewDue || sleeperDue {
		n.reviewDue = false
		n.nextReview = time.Time{}
		n.review(now)
	}
	for len(n.unserved)+len(n.unplaced) > 0 {
		if len(n.unserved) > 0 {
			n.serve(now, shift(&n.unserved))
		} else {
			n.place(now, shift(&n.unplaced))
		}
	}
	for len(n.urgent) > 0 {
		n.report(now, shift(&n.urgent))
	}
	out := n.out
	out.Wake = earliest(n.wake, n.nextReview)
	n.out = Output{}
	return out
}

func (n *Node) fireTimers(now time.Time) {
	var due []*scope
	n.wake = time.Time{}
	for sc, at := range n.timers {
		if at.After(now) {
			n.setTimer(sc, at)
		} else {
			due = append(due, sc)
		}
	}
	for _, sc := range slices.SortedFunc(slices.Values(due), byName) {
		n.serveSoon(sc)
	}
}

func (n *Node) setTimer(sc *scope, at time.Time) {
	if at.IsZero() {
		delete(n.timers, sc)
		return
	}
	n.timers[sc] = at
	n.wake = earliest(n.wake, at)
}

// bulletin returns the bulletin to add one part to. Each is kept small enough
// for a message bus.
func (n *Node) bulletin() *quotapb.Bulletin {
	const maxParts = 512
	if len(n.out.Bulletins) == 0 || n.parts >= maxParts {
		n.out.Bulletins = append(n.out.Bulletins, &quotapb.Bulletin{From: n.sender})
		n.parts = 0
	}
	n.parts++
	return n.out.Bulletins[len(n.out.Bulletins)-1]
}

func (n *Node) nextID() uint64 {
	n.lastID++
	return n.lastID
}

func (n *Node) ownerOf(scope string) string { return cmp.Or(n.config.Owner(scope), n.config.Self) }

// sortedScopes gives a fixed order, so that a seed always replays the same run.
func (n *Node) sortedScopes() []*scope { return slices.SortedFunc(maps.Values(n.scopes), byName) }

func byName(a, b *scope) int { return cmp.Compare(a.name, b.name) }

// shift removes and returns the first of a list.
func shift[T any](list *[]*T) *T {
	first := (*list)[0]
	(*list)[0] = nil
	if len(*list) == 1 {
		*list = (*list)[:0]
	} else {
		*list = (*list)[1:]
	}
	return first
}
