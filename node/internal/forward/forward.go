// Package forward stands between one run of an agent and a cluster's nodes.
//
// The agent is given a [Forwarder]'s address on loopback, and a token that is
// good only there. The forwarder swaps the token for the user's credential and
// sends the request to a node. If that node dies before the agent has seen any
// content, the request goes to the next one, and the agent notices nothing.
package forward

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/httpjson"
	"github.com/spillway-gateway/spillway/providers"
)

// A Credential returns what to bear to a node. It is called for each request,
// from many goroutines, with refused empty. After a 401 it is called once more
// with what the node refused: if it then returns another credential, the request
// is sent again. The agent is shown the text of an error, with a 401.
type Credential func(ctx context.Context, refused string) (string, error)

// Key returns a Credential that never changes.
func Key(key string) Credential {
	return func(context.Context, string) (string, error) { return key, nil }
}

// Config says where a Forwarder sends requests, and with what.
type Config struct {
	// Nodes are URLs as [ParseNodes] returns them. Requests go to the first until
	// it fails, and then stay with the next.
	Nodes      []string
	Transport  http.RoundTripper
	Credential Credential
	// Header is added to each request, ahead of any values that the agent sent.
	Header http.Header
}

// A Forwarder serves on loopback until it is closed.
type Forwarder struct {
	// URL and Token are the agent's base URL and key.
	URL, Token string

	config Config
	// patience is how long a request waits for a node when none can be reached,
	// and checkEvery how often a node that has gone quiet is asked if it lives.
	patience, checkEvery time.Duration
	// current is the index of the node that requests go to first.
	current atomic.Int64

	proxy   httputil.ReverseProxy
	server  http.Server
	serving sync.WaitGroup
}

// Start returns a Forwarder that is listening.
func Start(c Config) (*Forwarder, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("cannot listen on loopback for the agent's requests: %w", err)
	}
	f := &Forwarder{
		URL: "http://" + listener.Addr().String(), Token: "sw_run_" + rand.Text(),
		config: c, patience: 10 * time.Second, checkEvery: 3 * time.Second,
	}
	// The terminal is the agent's, and a line of ours would garble its screen.
	silent := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	f.proxy = httputil.ReverseProxy{Rewrite: f.rewrite, Transport: failover{f}, ErrorHandler: writeError, ErrorLog: silent}
	f.server = http.Server{Handler: http.HandlerFunc(f.serve), ReadHeaderTimeout: 30 * time.Second, ErrorLog: silent}
	f.serving.Go(func() { _ = f.server.Serve(listener) }) // it ends only by Close
	return f, nil
}

// Close stops listening, and ends the requests that are open.
func (f *Forwarder) Close() error {
	defer f.serving.Wait()
	return f.server.Close()
}

func (f *Forwarder) serve(w http.ResponseWriter, r *http.Request) {
	switch {
	case !f.bearsToken(r.Header):
		writeError(w, r, &refusal{http.StatusUnauthorized, "this address belongs to one `spillway run`, and takes only the key that it gave its agent in SPILLWAY_API_KEY"})
	case forOperators(r.URL.Path):
		writeError(w, r, &refusal{http.StatusForbidden, "`spillway run` passes on only an agent's requests; run this outside the agent"})
	default:
		f.proxy.ServeHTTP(w, r)
	}
}

var conventions = providers.Conventions()

// keyHeaders returns the headers in which agents send their keys.
func keyHeaders() []string {
	names := []string{"Authorization", "X-Api-Key"}
	for _, c := range conventions {
		if c.KeyHeader != "" {
			names = append(names, c.KeyHeader)
		}
	}
	return names
}

func (f *Forwarder) bearsToken(h http.Header) bool {
	return slices.ContainsFunc(keyHeaders(), func(name string) bool {
		words := strings.Fields(h.Get(name)) // a scheme may come first
		return len(words) > 0 && subtle.ConstantTimeCompare([]byte(words[len(words)-1]), []byte(f.Token)) == 1
	})
}

// forOperators reports whether a route is one that the user's role may open, and
// that the commands a model runs have no business with. One that has ".."
// may be, since a node and a proxy before it each read that in their own way.
func forOperators(route string) bool {
	if slices.Contains(strings.Split(route, "/"), "..") {
		return true
	}
	route = path.Clean(route)
	first, _, _ := strings.Cut(strings.TrimPrefix(route, "/"), "/")
	return slices.Contains([]string{"admin", "debug", "metrics", "ui"}, first) || strings.HasPrefix(route, "/v1/me/keys")
}

func (f *Forwarder) rewrite(r *httputil.ProxyRequest) {
	h := r.Out.Header
	for _, name := range keyHeaders() {
		h.Del(name)
	}
	h.Del("Accept-Encoding") // The reply's events must be readable here.
	for name, values := range f.config.Header {
		h[http.CanonicalHeaderKey(name)] = slices.Concat(values, h.Values(name))
	}
}

// A refusal is an answer of the forwarder's own.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

// writeError answers a request that reached no node.
func writeError(w http.ResponseWriter, _ *http.Request, err error) {
	status, kind := http.StatusServiceUnavailable, "api_error"
	if r, ok := errors.AsType[*refusal](err); ok {
		status = r.status
		kind = "authentication_error"
		w.Header().Set("X-Should-Retry", "false")
	} else {
		w.Header().Set("Retry-After", "1")
	}
	httpjson.WriteError(w, status, kind, err.Error())
}
