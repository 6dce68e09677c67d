package providers

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/providers/internal/messages"
	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/splice"
)

// ResponderConfig says how a Responder keeps a client waiting.
type ResponderConfig struct {
	OpenAfter time.Duration // when a stream is opened though no reply has begun; default 20 s
	KeepAlive time.Duration // the longest silence on an open stream; default 10 s
	OpenNow   bool          // open a stream at once
	Header    http.Header   // sent with every outcome, even an early opening
	Holdback  *Holdback     // may be nil
	// FlushEvery is how long a stream's events may be gathered, to be written
	// together. With 0, each is written at once.
	FlushEvery time.Duration
}

const (
	defaultOpenAfter = 20 * time.Second
	defaultKeepAlive = 10 * time.Second
	// writeTimeout ends a reply that the client has stopped reading. It is the time
	// allowed for each writePiece, so that a slow client still gets a long reply.
	writeTimeout = 2 * time.Minute
	writePiece   = 256 << 10
)

// A Responder answers one client. While the caller waits, sends and retries, it
// keeps a streaming client's connection alive. The caller ends with Deliver or
// Fail, and must call Close before its handler returns.
type Responder struct {
	client    protocol.Client
	agent     string
	stream    bool
	keepAlive time.Duration

	splice    *splice.Stream // nil unless replies are held back
	abandoned bool

	mu        sync.Mutex // guards the rest, which the timer shares
	w         http.ResponseWriter
	control   *http.ResponseController
	timer     *time.Timer // nil unless the client streams
	open      bool        // a stream's headers have been written
	done      bool        // nothing more may be written
	lastWrite time.Time
	gathering gathering
	renewed   time.Time // when the write deadline was last moved
	ender     protocol.Ender
	framer    protocol.Framer  // nil unless the stream is not of server-sent events
	review    *messages.Review // nil unless the reply's end awaits verdicts
}

// NewResponder takes charge of w, which the caller must not use again.
func NewResponder(w http.ResponseWriter, r *Request, c ResponderConfig) *Responder {
	s := &Responder{
		client: r.client, ender: r.newEnder(), agent: r.Agent(), stream: r.Stream(), keepAlive: cmp.Or(c.KeepAlive, defaultKeepAlive),
		w: w, control: http.NewResponseController(w), splice: c.Holdback.start(r),
	}
	if client, ok := r.client.(protocol.Reframing); ok && s.stream {
		s.framer = client.NewFramer(&r.asked)
	}
	s.gathering.every = c.FlushEvery
	maps.Copy(w.Header(), c.Header)
	if s.stream {
		s.mu.Lock()
		s.timer = time.AfterFunc(cmp.Or(c.OpenAfter, defaultOpenAfter), s.tick)
		s.mu.Unlock()
		if c.OpenNow {
			s.tick()
		}
	}
	return s
}

// tick opens the stream if need be, and breaks a silence that has lasted long enough.
func (s *Responder) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done {
		return
	}
	if left := s.keepAlive - time.Since(s.lastWrite); s.open && left > 0 {
		s.timer.Reset(left)
		return
	}
	s.write([]byte(s.client.Spec().KeepAlive))
	s.timer.Reset(s.keepAlive)
}

// write sends whole events, or a whole body, and reports whether the client is
// still there. The caller holds s.mu.
func (s *Responder) write(b []byte) bool {
	ok := s.buffer(b)
	if ok && s.stream {
		s.flush()
	}
	return ok
}

// buffer is write without the flush.
func (s *Responder) buffer(b []byte) bool {
	if s.done {
		return false
	}
	if s.stream && !s.open {
		h := s.w.Header()
		h.Set("Content-Type", "text/event-stream; charset=utf-8")
		if s.framer != nil {
			h.Set("Content-Type", s.framer.ContentType())
		}
		h.Set("Cache-Control", "no-cache")
		h.Set("X-Accel-Buffering", "no")
		s.open = true
		s.timer.Reset(s.keepAlive)
	}
	for piece := range slices.Chunk(b, writePiece) {
		s.lastWrite = time.Now()
		// The deadline is moved only now and then, and outlasts any silence. Not every writer has one.
		if s.lastWrite.Sub(s.renewed) > s.keepAlive {
			s.renewed = s.lastWrite
			_ = s.control.SetWriteDeadline(s.lastWrite.Add(2*s.keepAlive + writeTimeout))
		}
		if _, err := s.w.Write(piece); err != nil {
			s.done = true
			return false
		}
	}
	return true
}

// Deliver relays a reply and closes it. The extra headers are sent unless the
// stream is already open. A failure that it returns has been told to the client,
// unless the reply is [Responder.Abandoned].
func (s *Responder) Deliver(reply *Reply, extra http.Header) (Usage, *Failure) {
	defer reply.Close()
	s.addHeaders(reply, extra)
	s.beginGathering()
	for {
		out, f := reply.next()
		if s.abandoned = f != nil && s.abandon(f, extra); s.abandoned {
			usage, _ := reply.Usage()
			return usage, f
		}
		if s.splice != nil {
			if reply.ended {
				s.addHeaders(reply, extra) // More may have been omitted by now.
			}
			out = s.splice.Take(out, reply.ended, time.Now())
		}
		if !s.relay(out, reply.ended) {
			f = reply.spent(failf(Canceled, "the client hung up"))
		}
		if f != nil {
			s.Fail(retryable(f), nil)
		}
		if f != nil || reply.ended {
			usage, _ := reply.Usage()
			return usage, f
		}
		s.pause(reply)
	}
}

// abandon takes back a reply that has failed, with its headers, and reports whether it could.
func (s *Responder) abandon(f *Failure, extra http.Header) bool {
	if s.splice == nil || f.Class == Canceled || !s.splice.Abandon() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.w.Header() // A change does nothing once the stream is open.
	h.Del(omittedHeader)
	for name := range extra {
		h.Del(name)
	}
	return true
}

func (s *Responder) addHeaders(reply *Reply, extra http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open || s.done {
		return
	}
	h := s.w.Header()
	maps.Copy(h, extra)
	if omitted := reply.Omitted(); len(omitted) > 0 {
		h.Set(omittedHeader, strings.Join(omitted, ", "))
	}
	if !s.stream {
		h.Set("Content-Type", "application/json")
		h.Set("Content-Length", strconv.Itoa(len(reply.pending)))
	}
}

func (s *Responder) relay(out []byte, last bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stream && !last {
		s.ender.Sent(out)
	}
	if s.review != nil {
		out = s.review.Take(out)
	}
	closing := last && (s.review == nil || !s.review.Holding())
	out = s.framed(out, closing)
	if !last {
		return len(out) == 0 || s.gather(out)
	}
	ok := len(out) == 0 || s.write(out)
	s.flushGathered()
	s.done = s.done || closing
	return ok
}

func (s *Responder) framed(events []byte, last bool) []byte {
	if s.framer == nil {
		return events
	}
	return s.framer.Frame(events, last)
}

// breakOff ends an open stream with an error. The caller holds s.mu.
func (s *Responder) breakOff(f *Failure) {
	s.flushGathered() // Some clients see an error only in a chunk of its own.
	s.write(s.framed(s.ender.Fail(f.problem(s.agent)), true))
}

// retryable returns what a client is told of a failure halfway through a reply.
// What is wrong with one key or account need not stop it from asking again.
func retryable(f *Failure) *Failure {
	switch f.Class {
	case Invalid, Refused, Overflow, Canceled, Overloaded:
		return f
	case BadKey, NoAccess, Throttled, NoCredit, TooLarge: // These words may name the account.
		return failf(Unavailable, "the provider broke off the reply (%s); try again", f.Class)
	}
	return &Failure{Class: Unavailable, Message: f.Message}
}

// Fail answers with an error in the client's protocol: as an event if the
// stream is open, and otherwise with a status and the extra headers.
func (s *Responder) Fail(f *Failure, extra http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.done:
	case s.open:
		s.breakOff(f)
	default:
		maps.Copy(s.w.Header(), extra)
		writeFailure(s.w, s.client, f, s.agent)
	}
	s.done = true
}

// Close stops the keep-alives. Nothing is written once it has returned.
func (s *Responder) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open && !s.done { // A clean close would pass for a complete answer.
		s.breakOff(failf(Unavailable, "the gateway abandoned the request"))
	}
	s.done = true
	if s.timer != nil {
		s.timer.Stop()
	}
	s.gathering.stop()
}
