package providers_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-gateway/spillway/providers"
)

const flushEvery = 25 * time.Millisecond

// A moment is some text, and when it was sent or received.
type moment struct {
	at   time.Duration
	text string
}

// A pacedBody is a reply whose pieces arrive at set times. As with a socket, one
// read gets all that has arrived, unless it is to get a single piece, as over TLS.
type pacedBody struct {
	began  time.Time
	pieces []moment
	singly bool
	major  int // of the HTTP version
	waits  int // the reads that found nothing yet
}

func (b *pacedBody) RoundTrip(*http.Request) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusOK, ProtoMajor: b.major, Header: http.Header{}, Body: io.NopCloser(b)}
	if b.singly {
		response.TLS = &tls.ConnectionState{}
	}
	return response, nil
}

func (b *pacedBody) Read(p []byte) (n int, _ error) {
	if len(b.pieces) == 0 {
		return 0, io.EOF
	}
	if early := b.pieces[0].at - time.Since(b.began); early > 0 {
		b.waits++
		time.Sleep(early)
	}
	for len(b.pieces) > 0 && b.pieces[0].at <= time.Since(b.began) && len(b.pieces[0].text) <= len(p)-n {
		n += copy(p[n:], b.pieces[0].text)
		if b.pieces = b.pieces[1:]; b.singly {
			break
		}
	}
	return n, nil
}

// A flushRecorder notes all that the client has had, at each flush.
type flushRecorder struct {
	*httptest.ResponseRecorder
	began   time.Time
	flushes []moment
}

func (w *flushRecorder) Flush() {
	w.flushes = append(w.flushes, moment{time.Since(w.began), w.Body.String()})
}

// arrival returns when the client first had so many of a text.
func (w *flushRecorder) arrival(t *testing.T, text string, count int) time.Duration {
	t.Helper()
	i := slices.IndexFunc(w.flushes, func(f moment) bool { return strings.Count(f.text, text) >= count })
	if i < 0 {
		t.Fatalf("the client never had %d of %s", count, text)
	}
	return w.flushes[i].at
}

// paced returns a reply of so many deltas, a gap apart, and then its last piece.
func (d dialogue) paced(deltas int, gap time.Duration, last string) []moment {
	pieces := []moment{{0, d.opening}}
	for i := range deltas {
		pieces = append(pieces, moment{time.Duration(i) * gap, d.delta})
	}
	return append(pieces, moment{time.Duration(deltas) * gap, last})
}

// relayPaced must be called in a bubble of synctest.
func relayPaced(t *testing.T, d dialogue, body *pacedBody, every time.Duration) *flushRecorder {
	t.Helper()
	body.began = time.Now()
	return relayThrough(t, body, d.streamed(t), every)
}

func relayThrough(t *testing.T, transport http.RoundTripper, request *providers.Request, every time.Duration) *flushRecorder {
	t.Helper()
	w := &flushRecorder{ResponseRecorder: httptest.NewRecorder(), began: time.Now()}
	p := offline(t, providers.Config{Protocol: request.Protocol(), BaseURL: anyURL}, nil).Through(transport)
	responder := providers.NewResponder(w, request, providers.ResponderConfig{FlushEvery: every})
	defer responder.Close()
	reply, f := p.Send(t.Context(), request, attempt("m"))
	if f != nil {
		t.Fatal(f)
	}
	_, _ = responder.Deliver(reply, nil) // A failure is judged by what the client got.
	return w
}

// longestDelay returns the most that any delta of [dialogue.paced] was kept from the client.
func longestDelay(t *testing.T, d dialogue, w *flushRecorder, deltas int, gap time.Duration) (longest time.Duration) {
	for i := range deltas {
		longest = max(longest, w.arrival(t, d.delta, i+1)-time.Duration(i)*gap)
	}
	return longest
}

func TestABusyStreamIsWrittenAndReadLessOften(t *testing.T) {
	const deltas, gap = 200, 2 * time.Millisecond
	const periods = int(deltas * gap / flushEvery)
	for name, c := range map[string]struct {
		body                   pacedBody
		mostFlushes, mostWaits int
		mostDelay              time.Duration
	}{
		"HTTP/1.1":          {pacedBody{major: 1}, periods + 3, deltas / 4, flushEvery + gap},
		"HTTP/1.1 over TLS": {pacedBody{major: 1, singly: true}, 2*periods + 3, deltas / 4, 2 * flushEvery},
		"HTTP/2":            {pacedBody{major: 2}, periods + 3, deltas, flushEvery},
	} {
		t.Run(name, func(t *testing.T) {
			eachDialogue(t, func(t *testing.T, d dialogue) {
				synctest.Test(t, func(t *testing.T) {
					body := c.body
					body.pieces = d.paced(deltas, gap, d.ending)
					w := relayPaced(t, d, &body, flushEvery)
					same(t, "the reply", w.Body.String(), d.opening+strings.Repeat(d.delta, deltas)+d.ending)
					same(t, "the first content's delay", w.arrival(t, d.delta, 1), 0)
					if delay := longestDelay(t, d, w, deltas, gap); delay > c.mostDelay || len(w.flushes) > c.mostFlushes || body.waits > c.mostWaits {
						t.Errorf("it took %d flushes and %d waits, and delayed an event by %v", len(w.flushes), body.waits, delay)
					}
				})
			})
		})
	}
}

func TestBusyStreamsAreWrittenAtTheSameMoments(t *testing.T) {
	const deltas, gap = 200, 2 * time.Millisecond
	for _, offset := range []time.Duration{0, 3 * time.Millisecond, 19 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(offset)
			d := chatDialogue
			w := relayPaced(t, d, &pacedBody{major: 1, pieces: d.paced(deltas, gap, d.ending)}, flushEvery)
			for _, f := range w.flushes {
				if settled := f.at > 4*flushEvery; settled && (offset+f.at)%flushEvery != 0 {
					t.Errorf("a stream that began at %v was written at %v", offset, offset+f.at)
				}
			}
		})
	}
}

func TestEventsAreSentAtOnceIfFarApartOrNotGathered(t *testing.T) {
	const deltas = 20
	for gap, every := range map[time.Duration]time.Duration{30 * time.Millisecond: flushEvery, 10 * time.Millisecond: 0} {
		synctest.Test(t, func(t *testing.T) {
			d := chatDialogue
			w := relayPaced(t, d, &pacedBody{major: 1, pieces: d.paced(deltas, gap, d.ending)}, every)
			same(t, "the longest delay", longestDelay(t, d, w, deltas, gap), 0)
		})
	}
}

func TestAPauseDoesNotHoldUpAProviderThatIsFasterThanOneReadCarries(t *testing.T) {
	const bursts, each, gap = 100, 30, 2 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		d := chatDialogue
		pieces := d.paced(bursts*each, gap/each, d.ending)
		for i := range pieces {
			pieces[i].at = pieces[i].at.Truncate(gap)
		}
		w := relayPaced(t, d, &pacedBody{major: 1, pieces: pieces}, flushEvery)
		if end := w.arrival(t, d.ending, 1); end > bursts*gap+flushEvery {
			t.Errorf("a reply of %v took %v", bursts*gap, end)
		}
	})
}

func TestAGatheredEventDoesNotWaitForAProviderThatHasGoneQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := messagesDialogue
		pieces := []moment{{0, d.opening + d.delta}, {time.Millisecond, d.delta}, {5 * time.Second, d.ending}}
		w := relayPaced(t, d, &pacedBody{major: 1, pieces: pieces}, flushEvery)
		same(t, "its arrival", w.arrival(t, d.delta, 2), time.Millisecond+flushEvery)
	})
}

func TestTheEndAndAnErrorDoNotWaitForAFlush(t *testing.T) {
	const gap = 7 * time.Millisecond
	for name, c := range map[string]struct {
		major, deltas int
		mostDelay     time.Duration
	}{
		"HTTP/2":                    {2, 100, 0},
		"a short reply on HTTP/1.1": {1, 5, 0},
		"a long reply on HTTP/1.1":  {1, 100, 25 * time.Millisecond}, // It may come during a pause in reading.
	} {
		t.Run(name, func(t *testing.T) {
			eachDialogue(t, func(t *testing.T, d dialogue) {
				for last, sign := range map[string]string{d.ending: d.ending, d.errorEvent: d.inStreamError, "": d.inStreamError} {
					synctest.Test(t, func(t *testing.T) {
						w := relayPaced(t, d, &pacedBody{major: c.major, pieces: d.paced(c.deltas, gap, last)}, 10*time.Second)
						came, most := w.arrival(t, sign, 1), c.mostDelay
						if last == "" { // A closed connection shows only in the read after its last bytes.
							most *= 2
						}
						if delay := came - time.Duration(c.deltas)*gap; delay > most || w.arrival(t, d.delta, c.deltas) != came {
							t.Errorf("%q was delayed by %v, or came apart from what was gathered", last, delay)
						}
					})
				}
			})
		})
	}
}

// pipeListener joins a transport to a server in memory, so that both can be in a bubble of synctest.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	l <- far
	return near, nil
}

// countingTransport counts the reads of the replies that it carries.
type countingTransport struct {
	*http.Transport
	io.ReadCloser
	reads int
}

func (c *countingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := c.Transport.RoundTrip(r)
	if err == nil {
		c.ReadCloser = response.Body
		response.Body = c
	}
	return response, err
}

func (c *countingTransport) Read(b []byte) (int, error) {
	c.reads++
	return c.ReadCloser.Read(b)
}

// This holds Go's transport to closing a request's body at the end of its stream, and no sooner.
func TestAStreamOnHTTP2IsReadLessOftenAndItsEndIsNotDelayed(t *testing.T) {
	const deltas, gap = 101, 7 * time.Millisecond
	eachDialogue(t, func(t *testing.T, d dialogue) {
		for last, sign := range map[string]string{d.ending: d.ending, d.errorEvent: d.inStreamError, "": d.inStreamError} {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				var protocols http.Protocols
				protocols.SetUnencryptedHTTP2(true)
				server := &http.Server{Protocols: &protocols, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					_, _ = io.Copy(io.Discard, r.Body)
					for _, piece := range d.paced(deltas, gap, last) {
						time.Sleep(piece.at - time.Since(began))
						_, _ = io.WriteString(w, piece.text)
						_ = http.NewResponseController(w).Flush()
					}
				})}
				listener := make(pipeListener)
				go func() { _ = server.Serve(listener) }()
				defer server.Close()
				transport := &countingTransport{Transport: &http.Transport{Protocols: &protocols, DialContext: listener.dial}}

				long := parse(t, d.protocol, d.request+d.streaming+`,"stream":true,"padding":"`+strings.Repeat("x", 5000)+`"}`)
				w := relayThrough(t, transport, long, flushEvery)
				same(t, "when the end came", w.arrival(t, sign, 1), deltas*gap)
				if delay := longestDelay(t, d, w, deltas, gap); delay > flushEvery || transport.reads > deltas/2 {
					t.Errorf("it took %d reads, and delayed an event by %v", transport.reads, delay)
				}
			})
		}
	})
}
