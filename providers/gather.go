package providers

import "time"

// A model sends an event every few milliseconds, and the system calls that pass
// each one on are most of what a stream costs. So a Responder writes a busy stream
// once in each FlushEvery, and a Reply reads it less often too.

// gathering is the state of the events that wait in the server's buffer.
type gathering struct {
	every time.Duration
	// flushed is when the reply's events were last sent. It is zero before its first content.
	flushed time.Time
	waiting bool
	// timer sends what waits, if no later event comes to do that. It is made when first needed.
	timer *time.Timer
}

func (g *gathering) stop() {
	if g.waiting {
		g.timer.Stop()
	}
	g.waiting = false
}

// beginGathering sees to it that the first content of a reply is sent at once.
func (s *Responder) beginGathering() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gathering.flushed = time.Time{}
}

// gather is write for events that may wait for others. The caller holds s.mu.
func (s *Responder) gather(events []byte) bool {
	if !s.buffer(events) {
		return false
	}
	switch g := &s.gathering; {
	case s.lastWrite.Sub(g.flushed) >= g.every:
		g.flushed = s.lastWrite
		s.flush()
	case g.waiting:
	case g.timer == nil:
		g.waiting = true
		g.timer = time.AfterFunc(g.every, s.flushOverdue)
	default:
		g.waiting = true
		g.timer.Reset(g.every)
	}
	return true
}

// flush sends all that is in the server's buffer. The caller holds s.mu.
func (s *Responder) flush() {
	s.gathering.stop()
	_ = s.control.Flush() // A failure shows in the next write.
}

// flushGathered is flush, if any event waits.
func (s *Responder) flushGathered() {
	if s.gathering.waiting && !s.done {
		s.gathering.flushed = time.Now()
		s.flush()
	}
}

func (s *Responder) flushOverdue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushGathered()
}

// pause lets some time pass in a busy stream, so that the next read finds several events.
//
// It ends at a tick of the clock, and so for all streams together. A process that
// wakes for each stream apart finds its caches cold each time, and then a system
// call costs several times as much.
func (s *Responder) pause(reply *Reply) {
	every := s.gathering.every
	if every == 0 || !reply.busy() {
		return
	}
	s.mu.Lock()
	if untilTick(every) <= longestPause {
		s.flushGathered() // Its timer would use up the flush that the next read is to have.
	}
	s.gathering.flushed = s.gathering.flushed.Truncate(every) // The next flush is due at a tick.
	s.mu.Unlock()
	reply.pause(min(untilTick(every), untilTick(longestPause)))
}

// untilTick returns the time until the next multiple of a period.
func untilTick(period time.Duration) time.Duration {
	now := time.Now()
	return now.Truncate(period).Add(period).Sub(now)
}

const (
	// longestPause bounds how late the end of a reply may be noticed, over HTTP/1.1.
	longestPause = 25 * time.Millisecond
	// shortestWait is longer than a read takes when its bytes have arrived.
	shortestWait = time.Millisecond
)

// A pace follows the reads of a stream, to tell when a pause would pay.
type pace struct {
	// piecemeal is set if a read may leave behind some of what has arrived, as over TLS.
	piecemeal bool
	// paused is set from a pause to the read after it.
	paused bool
	// busy is set if events are close together, and all that have come have been read.
	// So a pause never slows a provider that is ahead.
	busy bool
}

// noteRead takes in a read that took some time to get n bytes, with room for more or not.
func (p *pace) noteRead(took time.Duration, n, room int) {
	const short = 2 << 10 // It is well under a transport's buffer.
	waited := took >= shortestWait
	if p.paused {
		gotAll := !p.piecemeal && n < min(room, short)
		p.busy = !waited && gotAll
	} else {
		p.busy = waited && took < longestPause
	}
	p.paused = false
}

// busy reports whether a pause in reading would pay.
func (r *Reply) busy() bool {
	c := r.call
	young := c.content.waits.Rest < 2*longestPause // A short reply is over before a pause would pay.
	if !c.pace.busy || young || r.reading.Stopped {
		return false
	}
	if c.response.ProtoMajor == 2 {
		return c.bodyClosed != nil && c.bodyClosed.Err() == nil
	}
	return c.response.ProtoMajor == 1
}

// pause waits, and reads nothing. Over HTTP/2 the stream's end cuts that short: the
// transport goes on reading frames, and closes the request's body after the last.
func (r *Reply) pause(d time.Duration) {
	c := r.call
	c.content.await() // The provider is at work meanwhile, so this counts towards its speed.
	c.pace.paused = true
	if c.response.ProtoMajor == 2 {
		select {
		case <-c.bodyClosed.Done():
		case <-time.After(d):
		}
		return
	}
	if conn := c.conn.Load(); conn != nil {
		conn.Mute()
	}
	time.Sleep(d)
}
