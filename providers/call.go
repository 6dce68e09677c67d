package providers

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/providers/internal/cloud"
	"github.com/spillway-gateway/spillway/providers/internal/mute"
	"github.com/spillway-gateway/spillway/providers/internal/sse"
)

const (
	maxErrorBytes = 64 << 10
	maxHeldBytes  = 256 << 20 // of a reply that is kept in memory

	// errorBodyTimeout is how long a failover waits for the words of an error.
	errorBodyTimeout = 5 * time.Second
	// drainTimeout is how long the end of a finished reply is worth waiting
	// for, so that its connection can be used again.
	drainTimeout = 100 * time.Millisecond
)

var errDeadline = errors.New("deadline missed")

// A call is one exchange with a provider. Reading it reads the reply's body,
// under the idle deadline.
type call struct {
	provider *Provider
	*outbound
	url string

	ctx      context.Context
	cancel   context.CancelCauseFunc
	deadline deadline
	idle     time.Duration
	content  contentWatch
	pace     pace

	conn       atomic.Pointer[mute.Conn] // nil if a relay carries the call
	bodyClosed context.Context           // see [outbound.attach]

	sent     http.Header
	response *http.Response
	body     io.Reader // decompressed; nil until the first read
	kept     int       // how much of the reply was last allowed in memory
	report   Report
}

// exchange sends a request, and returns once the headers of a success have come.
func (p *Provider) exchange(ctx context.Context, o *outbound, base string) (*call, *Failure) {
	c := &call{provider: p, outbound: o, url: p.address.url(base, o.path), idle: cmp.Or(p.config.IdleTimeout, defaultIdleTimeout)}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	c.deadline.start(p.headerTimeout(o.stream), func() { c.cancel(errDeadline) })
	if o.stream {
		c.watchContent()
	}
	if f := c.roundTrip(); f != nil {
		c.close()
		return nil, c.redact(f)
	}
	c.deadline.set(c.idle)
	c.report = readReport(c.response.Header, &p.profile, time.Now())
	if o.mode != "" { // The headers do not say whether their limits are the mode's or the standard ones.
		c.report.Limits = nil
	}
	if status := c.response.StatusCode; status < 200 || status > 299 {
		defer c.close()
		c.idle = min(c.idle, errorBodyTimeout)
		c.deadline.set(c.idle)
		body, _ := io.ReadAll(io.LimitReader(c, maxErrorBytes)) // The status says enough, if need be.
		return nil, c.classify(status, body)
	}
	return c, nil
}

// fetch makes a call and reads all of its reply.
func (p *Provider) fetch(ctx context.Context, o *outbound) ([]byte, Report, *Failure) {
	c, f := p.call(ctx, o)
	if f != nil {
		return nil, Report{}, f
	}
	body, f := c.readAll()
	return body, c.report, f
}

// roundTrip uses the transport and not a client, so no redirect is ever followed.
func (c *call) roundTrip() *Failure {
	var connected atomic.Bool
	ctx := httptrace.WithClientTrace(c.ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		connected.Store(true)
		c.conn.Store(mute.Of(got.Conn))
	}})
	method := http.MethodPost
	if c.outbound.body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(c.method, method), c.url, nil)
	if err != nil {
		return failf(Invalid, "the model's name does not make a URL")
	}
	if method == http.MethodPost {
		c.bodyClosed = c.attach(request)
	}
	if f := c.provider.authorize(request, c.outbound); f != nil {
		return f
	}
	c.sent = request.Header
	connected.Store(false)                                  // Finding credentials may have made connections of its own.
	c.response, err = c.provider.carrier.RoundTrip(request) //nolint:bodyclose // c.close does.
	switch name := c.provider.config.Name; {
	case err == nil && c.deadline.endFirstWait():
		return nil
	case err == nil: // The call is being canceled, and its reply would break halfway.
		_ = c.response.Body.Close()
		return c.lateHeaders()
	case errors.Is(context.Cause(c.ctx), context.Canceled):
		f := failf(Canceled, "the client hung up")
		if connected.Load() { // The provider has the prompt, and charges for it.
			f.Usage = Usage{Input: c.target.InputTokens, Estimated: true}
		}
		return f
	case errors.Is(context.Cause(c.ctx), errNoContent):
		return c.noContent()
	case !connected.Load():
		return failf(Unreachable, "%s could not be reached: %v", name, err)
	case errors.Is(context.Cause(c.ctx), errDeadline):
		return c.lateHeaders()
	default:
		return failf(Unavailable, "%s gave no response: %v", name, err)
	}
}

func (c *call) lateHeaders() *Failure {
	return stallf("%s sent no response headers in %v", c.provider.config.Name, c.provider.headerTimeout(c.stream))
}

// Read implements io.Reader.
func (c *call) Read(b []byte) (int, error) {
	c.content.await()
	c.deadline.beginWait()
	defer c.deadline.endWait()
	if c.body == nil {
		c.body = c.response.Body
		c.pace.piecemeal = c.response.TLS != nil && c.response.ProtoMajor == 1
		// Compression is never asked for, but some proxies apply it anyway.
		if strings.EqualFold(c.response.Header.Get("Content-Encoding"), "gzip") {
			unzipped, err := gzip.NewReader(c.body)
			if err != nil {
				return 0, err
			}
			c.body = unzipped
			c.pace.piecemeal = true
		}
		if strings.HasPrefix(c.response.Header.Get("Content-Type"), cloud.EventStream) {
			c.body = cloud.Events(c.body)
			c.pace.piecemeal = true
		}
	}
	n, err := c.body.Read(b)
	c.pace.noteRead(c.deadline.waited(), n, len(b))
	return n, err
}

// readAll reads the body and ends the call.
func (c *call) readAll() ([]byte, *Failure) {
	defer c.close()
	body := make([]byte, 0, min(max(c.response.ContentLength, 0), 1<<20)+bytes.MinRead)
	for {
		if err := c.keep(cap(body)); err != nil {
			return nil, c.broken(err)
		}
		n, err := c.Read(body[len(body):cap(body)])
		if body = slices.Grow(body[:len(body)+n], 1); errors.Is(err, io.EOF) {
			return body, nil
		} else if err != nil {
			return nil, c.broken(err)
		}
	}
}

var (
	errReplyTooLarge = errors.New("it is too large to hold in memory")
	errNoRoom        = errors.New("no room")
)

// keep returns an error unless so many bytes of the reply may be in memory.
func (c *call) keep(bytes int) error {
	switch {
	case bytes > maxHeldBytes:
		return errReplyTooLarge
	case bytes > 0 && bytes == c.kept:
	case c.hold != nil && !c.hold(bytes):
		return errNoRoom
	}
	c.kept = bytes
	return nil
}

// broken returns the failure for a reply that could not be read to its end.
func (c *call) broken(err error) *Failure {
	var f *Failure
	switch name, cause := c.provider.config.Name, context.Cause(c.ctx); {
	case errors.Is(cause, context.Canceled):
		f = failf(Canceled, "the client hung up")
	case errors.Is(cause, errDeadline):
		f = stallf("%s sent nothing for %v", name, c.idle.Round(time.Millisecond))
	case errors.Is(cause, errNoContent):
		f = c.noContent()
	case errors.Is(err, errNoRoom):
		f = &Failure{Class: Overloaded, RetryAfter: time.Second, Message: "the gateway has no memory to spare for the reply; try again shortly"}
	case errors.Is(err, sse.ErrTooLarge):
		f = failf(Unavailable, "%s sent an event of more than %d bytes; raise the provider's max_event_bytes", name, c.provider.config.MaxEventBytes)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		f = failf(Unavailable, "the reply from %s ended before it was complete", name)
	default:
		f = failf(Unavailable, "the reply from %s broke off: %v", name, err)
	}
	f.Status, f.Report = c.response.StatusCode, c.report
	return c.redact(f)
}

// drain reads past the last event to the end of the body.
func (c *call) drain() {
	c.deadline.beginWait()
	c.deadline.set(drainTimeout)
	_, _ = io.CopyN(io.Discard, c.response.Body, maxErrorBytes) // At worst the connection is lost.
}

func (c *call) close() {
	c.deadline.stop()
	c.content.stop()
	if c.response != nil {
		c.response.Body.Close()
	}
	c.cancel(nil)
}
