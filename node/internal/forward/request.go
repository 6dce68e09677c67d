package forward

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/sleep"
)

const (
	// mostLosses bounds how many nodes may die with one request in hand, since it
	// may be the request that kills them.
	mostLosses = 3
	// roundPause is the wait between two rounds of the nodes.
	roundPause = 250 * time.Millisecond
	// nodeHeader is on each reply of a node that took the request.
	nodeHeader = "X-Spillway-Node"
)

// failover is the transport of a Forwarder's proxy.
type failover struct{ *Forwarder }

func (f failover) RoundTrip(in *http.Request) (*http.Response, error) {
	r := &request{Forwarder: f.Forwarder, in: in.Clone(in.Context()), node: int(f.current.Load())}
	if in.Body != nil {
		defer in.Body.Close()
		var err error
		if r.body, err = io.ReadAll(in.Body); err != nil {
			return nil, fmt.Errorf("cannot read the request: %w", err)
		}
	}
	resp, events, err := r.send()
	if events != nil {
		resp.Body = &stream{request: r, events: events}
	}
	return resp, err
}

// A request is one of the agent's, on its way through the nodes.
type request struct {
	*Forwarder
	in   *http.Request
	body []byte
	// node is the index of the node that has it, or is to get it next.
	node int
	// losses counts the nodes that died with it in hand.
	losses int
}

// send returns the first answer of a node that lives. If that is a stream, its
// first event has arrived. Any other answer has arrived whole.
func (r *request) send() (*http.Response, *eventReader, error) {
	ctx := r.in.Context()
	deadline := time.Now().Add(r.patience)
	for {
		var failures []error
		for range r.config.Nodes {
			resp, events, err := r.sendWithCredential()
			if _, refused := errors.AsType[*refusal](err); err == nil || refused || ctx.Err() != nil {
				return resp, events, err
			}
			failures = append(failures, fmt.Errorf("%s: %w", r.config.Nodes[r.node], err))
			r.moveOn()
			if r.losses >= mostLosses {
				return nil, nil, fmt.Errorf("%d nodes in a row broke off this request; the last was %w", r.losses, failures[len(failures)-1])
			}
		}
		if time.Now().After(deadline) {
			return nil, nil, fmt.Errorf("no Spillway node is serving; check the network and SPILLWAY_URL. %w", errors.Join(failures...))
		}
		if !sleep.For(ctx, roundPause) {
			return nil, nil, ctx.Err()
		}
	}
}

// moveOn leaves a node that has failed, for this request and those to come.
func (r *request) moveOn() {
	next := (r.node + 1) % len(r.config.Nodes)
	r.current.CompareAndSwap(int64(r.node), int64(next))
	r.node = next
}

// sendWithCredential tries one node, and tries it again if a refused credential can be renewed.
func (r *request) sendWithCredential() (*http.Response, *eventReader, error) {
	credential, err := r.config.Credential(r.in.Context(), "")
	if err != nil {
		return nil, nil, &refusal{http.StatusUnauthorized, err.Error()}
	}
	resp, events, err := r.sendOnce(credential)
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, events, err
	}
	renewed, err := r.config.Credential(r.in.Context(), credential)
	if err == nil && renewed == credential {
		return resp, events, nil
	}
	_ = resp.Body.Close() // it is in memory
	if err != nil {
		return nil, nil, &refusal{http.StatusUnauthorized, err.Error()}
	}
	return r.sendOnce(renewed)
}

// sendOnce calls the node. An error means that another should be tried.
func (r *request) sendOnce(credential string) (*http.Response, *eventReader, error) {
	node := r.config.Nodes[r.node]
	w := r.watch(r.in.Context(), node)
	var written atomic.Bool
	ctx := httptrace.WithClientTrace(w.ctx, &httptrace.ClientTrace{
		WroteRequest: func(info httptrace.WroteRequestInfo) { written.Store(info.Err == nil) },
	})
	out, err := http.NewRequestWithContext(ctx, r.in.Method, node+r.in.URL.RequestURI(), bytes.NewReader(r.body))
	if err != nil {
		w.stop()
		return nil, nil, err
	}
	out.Header = r.in.Header.Clone()
	out.Header.Set("Authorization", "Bearer "+credential)

	resp, events, err := r.receive(out, w)
	switch {
	case err != nil && written.Load():
		r.losses++
	case err == nil && turnedAway(resp):
		return nil, nil, fmt.Errorf("it answered %s", resp.Status)
	}
	return resp, events, err
}

// receive reads as much of an answer as must arrive before the agent sees any.
// It stops the watch, or leaves that to the closing of the events.
func (r *request) receive(out *http.Request, w *watch) (*http.Response, *eventReader, error) {
	resp, err := r.config.Transport.RoundTrip(out)
	if err != nil {
		w.stop()
		return nil, nil, err
	}
	body := watchedBody{resp.Body, w}
	if isStream(resp) {
		events := newEventReader(body)
		if err := events.next(); err != nil {
			return nil, nil, errors.Join(err, events.Close())
		}
		return resp, events, nil
	}
	defer body.Close()
	whole, err := io.ReadAll(body)
	if err != nil {
		return nil, nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(whole))
	return resp, nil, nil
}

// turnedAway reports whether an answer is that of a node that is not ready, or
// of a balancer with no node behind it. A provider's failure is neither.
func turnedAway(resp *http.Response) bool {
	statuses := []int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	return slices.Contains(statuses, resp.StatusCode) && resp.Header.Get(nodeHeader) == ""
}
