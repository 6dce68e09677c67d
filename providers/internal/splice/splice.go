// Package splice makes one stream for a client out of several attempts at a reply.
//
// A [Stream] holds back whatever could not be taken back: a tool call, all that
// follows it, and the reply's end. If an attempt breaks, what is held is thrown
// away. If the client has had none of it, the next attempt simply takes its place.
// Otherwise the protocol's [Joiner] closes the open blocks, adds [Notice], and
// renumbers the next attempt's events to follow on.
//
// The client keeps all of that as one reply, and sends it back on later turns.
// There the notice marks where the successful attempt begins, and [Cut] removes
// what comes before. So no node has to remember the break.
package splice

import (
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/sse"
)

// A Joiner knows how one protocol's stream goes on after a break.
type Joiner interface {
	// Role says what an event, whose data is a JSON object, means to the client.
	Role(sse.Event) Role
	// TextFields names the members in which an event may have words to read.
	TextFields() []string
	// Sent notes an event that the client has been sent.
	Sent(sse.Event)
	// Break appends the events that close what is open, and then the notice.
	Break(out []byte) []byte
	// Continue appends an event of an attempt that follows a break, changed to fit.
	Continue(out []byte, e sse.Event) []byte
	// Size returns about how many bytes it keeps.
	Size() int
}

// A Role decides when an event may be sent.
type Role uint8

// The roles.
const (
	Opens   Role = iota // it begins something that is still empty, and waits for the next event
	Shows               // it has thinking or text to read
	Follows             // it has nothing to read, and waits only until something has been shown
	Commits             // the client would act on it, or it is unknown: it waits for the end
)

// Options say how much a stream may show before its reply is complete.
type Options struct {
	// Join allows a reply that has two attempts in it. Without it, nothing is shown.
	Join bool
	// Watched shows thinking and text as they come.
	Watched bool
	// Patience, if not 0, is the longest that the client may go without content.
	// After that the stream shows what it may, or else stops holding back.
	Patience time.Duration
	// Hold asks for leave to keep so many bytes, in place of what it last allowed.
	// If it refuses, the stream stops holding back.
	Hold func(bytes int) bool
}

// A Stream decides which events of each attempt reach the client, and when.
type Stream struct {
	options Options
	joiner  Joiner
	attempt attempt
	out     []byte

	lastSent time.Time
	begun    bool // the client has been sent events
	broken   bool // the last of them are of an abandoned attempt
	joined   bool // events must be changed to follow on
	final    bool // the attempt under way can no longer be abandoned
}

// An attempt is the part of one reply that the client has not been sent.
type attempt struct {
	held      []byte
	read      int  // so many bytes of held have been given their roles
	safe      int  // and so many could be abandoned after they were sent
	visible   bool // it has had something to read
	committed bool // the rest waits for the end

	// shown is the last event that had something to read. Most differ from it only in their words.
	shown rawjson.Pattern
}

// New returns the stream of a request that came at the given time.
func New(j Joiner, o Options, now time.Time) *Stream {
	return &Stream{options: o, joiner: j, lastSent: now}
}

// Take is given whole events, and whether they end a complete reply. It returns
// those to send now, which are good until the next call.
func (s *Stream) Take(events []byte, last bool, now time.Time) []byte {
	a := &s.attempt
	s.final = s.final || last
	if s.final && !s.joined && len(a.held) == 0 {
		s.options.Hold(0)
		return events
	}
	a.held = append(a.held, events...)
	if !s.options.Hold(s.size()) {
		s.final = true
	}
	overdue := s.options.Patience > 0 && now.Sub(s.lastSent) >= s.options.Patience
	wanted := s.options.Watched || s.begun || overdue
	if wanted && s.options.Join && !s.final {
		a.assignRoles(s.joiner)
		if a.safe > 0 && (a.visible || overdue) {
			return s.show(now)
		}
	}
	if overdue && (a.committed || !s.options.Join) {
		s.final = true
	}
	if !s.final {
		return nil
	}
	rest := a.held
	*a = attempt{}
	if s.joined {
		return s.fit(s.close(nil), rest)
	}
	return rest
}

// Abandon throws away what is held of the attempt under way. It reports false,
// and does nothing, if no other attempt can follow.
func (s *Stream) Abandon() bool {
	if s.final {
		return false
	}
	s.attempt = attempt{}
	s.broken = s.begun
	s.joined = s.begun
	s.options.Hold(s.size())
	return true
}

func (s *Stream) size() int { return cap(s.attempt.held) + cap(s.out) + s.joiner.Size() }

func (a *attempt) assignRoles(j Joiner) {
	for e, frame := range sse.Frames(a.held[a.read:]) {
		if a.committed {
			return
		}
		a.read += len(frame)
		switch role := a.roleOf(e, j); role {
		case Shows, Follows:
			a.visible = a.visible || role == Shows
			a.safe = a.read
		case Commits:
			a.committed = true
		case Opens:
		}
	}
}

func (a *attempt) roleOf(e sse.Event, j Joiner) Role {
	if a.shown.Match(e.Data) != nil {
		return Shows
	}
	if !rawjson.IsObject(e.Data) { // A proxy may put its error after half an event.
		return Commits
	}
	role := j.Role(e)
	if role == Shows {
		a.shown.Learn(e.Data, j.TextFields()...)
	}
	return role
}

// show lets go of the events that are safe to send.
func (s *Stream) show(now time.Time) []byte {
	a := &s.attempt
	s.out = s.close(s.out[:0])
	start := len(s.out)
	s.out = s.fit(s.out, a.held[:a.safe])
	for e := range sse.Frames(s.out[start:]) {
		s.joiner.Sent(e)
	}
	a.held = slices.Delete(a.held, 0, a.safe)
	a.read -= a.safe
	a.safe = 0
	s.begun = true
	s.lastSent = now
	return s.out
}

// close appends the end of an abandoned attempt, if the client has not had it. That
// waits until the next attempt has something to send: if none ever does, the client
// gets the same broken stream as without a splice, and retries as it always has.
func (s *Stream) close(out []byte) []byte {
	if !s.broken {
		return out
	}
	s.broken = false
	return s.joiner.Break(out)
}

// fit appends events as the client is to have them.
func (s *Stream) fit(out, events []byte) []byte {
	if !s.joined {
		return append(out, events...)
	}
	for e := range sse.Frames(events) {
		out = s.joiner.Continue(out, e)
	}
	return out
}
