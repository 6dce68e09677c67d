package simulator

import (
	"context"
	"io"
	"net/http"
	"time"
)

// A delivery is one reply on its way out.
type delivery struct {
	*exchange
	sim   *Simulator
	w     http.ResponseWriter
	reply *reply
	kind  FaultKind // of the fault that applies, if any
	pace  time.Duration
	sent  int64 // output tokens
}

// deliver sends r at the model's speed, or fails to as x's fault says.
func (s *Simulator) deliver(ctx context.Context, w http.ResponseWriter, x *exchange, r *reply) {
	d := &delivery{exchange: x, sim: s, w: w, reply: r, pace: x.model.pace}
	defer d.end(canceled, 0)
	latency := x.model.latency
	if x.fault != nil {
		d.kind = x.fault.Kind
	}
	if d.kind == Slow {
		latency, d.pace = latency+x.fault.Delay, d.pace+x.fault.Pace
	}
	if !d.wait(ctx, latency) || d.kind == Silence && !d.hold(ctx) {
		return
	}
	if d.kind == Misframe && x.route.op == opGenerate {
		x.prompt.stream = !x.prompt.stream
		x.prompt.streamUsage = true
	}
	if x.prompt.stream {
		d.streamed(ctx)
	} else {
		d.whole(ctx)
	}
}

// end counts the reply's end, and bills the output sent so far.
func (d *delivery) end(o outcome, status int) {
	use := d.reply.usage
	if o != served && !d.prompt.background { // That runs on, whoever listens.
		use.Output = d.sent
		use.Reasoning = min(d.sent, use.Reasoning)
	}
	d.sim.end(d.exchange, o, status, use)
}

func (d *delivery) streamed(ctx context.Context) {
	var s stream
	d.format.stream(d.exchange, d.reply, &s)
	faultAt := -1
	switch d.kind {
	case Empty:
		faultAt = 0
	case Stall, ErrorFirst:
		faultAt = s.opening
	case StallHalfway, ErrorHalfway, Cut, Truncate:
		faultAt = s.before(d.fault.At)
	}
	d.w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	d.w.Header().Set("Cache-Control", "no-cache")
	d.write("")
	for i, f := range s.frames {
		if i == faultAt && !d.interrupt(ctx, i) || !d.wait(ctx, time.Duration(f.tokens)*d.pace) {
			return
		}
		if i == len(s.frames)-1 {
			d.end(served, http.StatusOK)
		}
		d.sent += f.tokens
		d.send(f)
	}
}

func (d *delivery) whole(ctx context.Context) {
	if d.kind == ErrorFirst || d.kind == ErrorHalfway {
		r := d.fault.streamError()
		r.hint = d.fault.Hint
		d.sim.mu.Lock()
		d.refuse(r, d.scope, d.w.Header(), time.Now())
		d.sim.mu.Unlock()
		writeJSON(d.w, r.status, r.body)
		return
	}
	if d.prompt.background && (d.kind == Stall || d.kind == StallHalfway) {
		d.kind = "" // It is the stored response that stalls.
	}
	if !d.prompt.background && !d.wait(ctx, time.Duration(d.reply.usage.Output)*d.pace) {
		return
	}
	var body string
	if d.route.op == opEmbed {
		body = d.embeddings()
	} else {
		body = d.format.whole(d.exchange, d.reply)
	}
	d.w.Header().Set("Content-Type", "application/json")
	switch d.kind {
	case StallHalfway, Cut, Truncate:
		d.write(body[:len(body)/2])
		body = body[len(body)/2:]
		fallthrough
	case Stall, Empty:
		d.write("")
		if !d.interrupt(ctx, 0) {
			return
		}
	}
	d.end(served, http.StatusOK)
	_, _ = io.WriteString(d.w, body) // the client may have left
}

// interrupt applies the fault to a reply that has sent its status and some
// frames, and reports whether the reply goes on.
func (d *delivery) interrupt(ctx context.Context, frames int) bool {
	if d.fault.holds() {
		return d.hold(ctx)
	}
	d.end(broken, http.StatusOK)
	switch d.kind {
	case Cut:
		panic(http.ErrAbortHandler)
	case ErrorFirst, ErrorHalfway:
		r := d.fault.streamError()
		d.word(r, http.Header{}, time.Now())
		d.send(d.format.failure(d.exchange, r, frames))
	}
	return false
}

func (d *delivery) send(f frame) {
	switch {
	case f.name != "":
		d.write("event: " + f.name + "\ndata: " + f.data + "\n\n")
	case d.route.protocol == geminiProtocol:
		d.write("data: " + f.data + "\r\n\r\n")
	default:
		d.write("data: " + f.data + "\n\n")
	}
}

// write ignores errors: a client that has left cancels the request's context.
func (d *delivery) write(text string) {
	_, _ = io.WriteString(d.w, text)
	_ = http.NewResponseController(d.w).Flush()
}

// hold waits out the fault, and reports whether the client is still there.
func (d *delivery) hold(ctx context.Context) bool {
	var timeout, pings <-chan time.Time
	if d.fault.Delay > 0 {
		timeout = time.After(d.fault.Delay)
	}
	if d.prompt.stream && d.kind != Silence {
		pings = time.Tick(d.fault.Ping) // nil without one
	}
	for {
		select {
		case <-pings:
			d.write(d.route.protocol.keepAlive())
			continue
		case <-timeout:
		case <-d.fault.lifted:
		case <-ctx.Done():
		}
		return ctx.Err() == nil
	}
}

// wait sleeps for span, and reports whether the client is still there. Lifting
// a Slow fault ends all waiting.
func (d *delivery) wait(ctx context.Context, span time.Duration) bool {
	if span > 0 {
		var lifted <-chan struct{}
		if d.kind == Slow {
			lifted = d.fault.lifted
		}
		select {
		case <-time.After(span):
		case <-lifted:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
