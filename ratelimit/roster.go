package ratelimit

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spillway-gateway/spillway/proto/quotapb"
)

// Silence is counted in this node's own beats, not in time, so that a node that
// was itself stalled does not take all the others for dead.
const (
	silentBeats    = 6    // a member is out of reach
	deadBeats      = 40   // a request that it does not mention no longer takes a slot
	forgottenBeats = 2400 // its tallies are forgotten
)

// A roster knows the members of the cluster, and which of them can be heard.
type roster struct {
	self    string
	members []string // sorted; self is one
	beats   uint64

	lastBeat    map[string]uint64    // by member: beats when it last beat
	process     map[string]string    // by member: the process that did
	lastMessage map[string]uint64    // by process: beats when it last said anything
	heardAt     map[string]time.Time // by member: when it last beat
	stopped     map[string]string    // by member: a process that said that it was stopping
	expected    map[string]uint64    // by member: beats when it came up, until it beats

	ticked time.Time // this node's last beat
	// resumed is when this node started, or came out of a stall. It is zero once
	// every member has been heard since.
	resumed      time.Time
	stalled      bool      // resumed was the end of a stall
	lostMajority time.Time // see [Contact]
}

func newRoster(self string) roster {
	return roster{
		self: self, members: []string{self},
		lastBeat: map[string]uint64{}, process: map[string]string{}, lastMessage: map[string]uint64{},
		heardAt: map[string]time.Time{}, stopped: map[string]string{}, expected: map[string]uint64{},
	}
}

// processOf names one run of a node, since a restarted node remembers nothing
// of what it has asked for or spent.
func processOf(from *quotapb.Sender) string {
	return from.GetNode() + "@" + strconv.FormatUint(from.GetBoot(), 36)
}

func (r *roster) set(now time.Time, members []string) {
	if r.ticked.IsZero() {
		r.resumed = now
	}
	all := append([]string{r.self}, members...)
	slices.Sort(all)
	r.members = slices.Compact(all)
	for _, m := range r.members {
		if _, known := r.lastBeat[m]; !known {
			r.lastBeat[m] = r.beats // a newcomer gets time to speak
		}
	}
	for m := range r.lastBeat {
		if !slices.Contains(r.members, m) {
			delete(r.lastBeat, m)
			delete(r.process, m)
			delete(r.heardAt, m)
			delete(r.stopped, m)
			delete(r.expected, m)
		}
	}
}

// hear notes a message, and returns the process that sent it.
func (r *roster) hear(from *quotapb.Sender) string {
	process := processOf(from)
	r.lastMessage[process] = r.beats
	return process
}

// hearBeat notes that a member's process has beaten.
func (r *roster) hearBeat(now time.Time, member, process string) {
	r.lastBeat[member] = r.beats
	r.process[member] = process
	r.heardAt[member] = now
	delete(r.expected, member)
	if r.stopped[member] != process {
		delete(r.stopped, member)
	}
}

func (r *roster) tick(now time.Time) {
	r.beats++
	r.ticked = now
	maps.DeleteFunc(r.lastMessage, func(_ string, at uint64) bool { return r.beats-at > forgottenBeats })
	if r.heardAllSince(r.resumed) {
		r.resumed = time.Time{}
		r.stalled = false
	}
	if !r.hasMajority() {
		r.lostMajority = now
	}
}

// noticeStall reports, once, that this node has been silent itself.
func (r *roster) noticeStall(now time.Time) bool {
	if r.ticked.IsZero() || now.Sub(r.ticked) <= silentBeats*BeatInterval {
		return false
	}
	r.ticked = now
	r.resumed = now
	r.lostMajority = now
	r.stalled = true
	return true
}

func (r *roster) silent(member string) bool {
	missedBeats := r.beats-r.lastBeat[member] > silentBeats
	stopped := r.stopped[member] != ""
	return member != r.self && (missedBeats || stopped)
}

// outOfReach reports whether this node should stand in for an owner, and not call it.
func (r *roster) outOfReach(member string) bool {
	cameUp, expected := r.expected[member]
	justUp := expected && r.beats-cameUp <= silentBeats
	return r.silent(member) && !justUp
}

// heardAllSince reports whether every other member has beaten since a time, or is
// silent. A beat that comes within one interval may have been on its way by then,
// and does not count. It is true of the zero time.
func (r *roster) heardAllSince(since time.Time) bool {
	return since.IsZero() || !slices.ContainsFunc(r.members, func(m string) bool {
		return m != r.self && !r.silent(m) && r.heardAt[m].Sub(since) < BeatInterval
	})
}

// quietFor returns a test for processes that have said nothing for so many beats.
func (r *roster) quietFor(beats uint64) func(process string) bool {
	return func(process string) bool {
		at, known := r.lastMessage[process]
		return process != here && (!known || r.beats-at > beats)
	}
}

// reachable counts the members that are not silent, this node included.
func (r *roster) reachable() (count int) {
	for _, m := range r.members {
		if !r.silent(m) {
			count++
		}
	}
	return count
}

func (r *roster) hasMajority() bool { return 2*r.reachable() > len(r.members) }

// share returns the part of a limit that this node may use as its owner: all of
// it if it hears a majority, and otherwise its side's part. After a stall it is a
// side of its own until it has heard from the others.
func (r *roster) share() float64 {
	switch {
	case r.stalled && !r.heardAllSince(r.resumed):
		return 1 / float64(len(r.members))
	case r.hasMajority():
		return 1
	default:
		return float64(r.reachable()) / float64(len(r.members))
	}
}
