// Package ingress is the API that agents call. It learns who is asking and for
// what, takes the request along its path, and records what became of it. The path
// is in path.go.
package ingress

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/auth"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/memlimit"
	"github.com/spillway-gateway/spillway/node/internal/router"
	"github.com/spillway-gateway/spillway/providers"
)

// A Handler serves the model routes. Set every field before use.
type Handler struct {
	// Node is this node's name.
	Node string
	// Mark stands for this cluster in the X-Spillway-Via header.
	Mark    string
	Catalog func() *catalog.Catalog
	Auth    *auth.Authenticator
	Router  *router.Router
	// Secret seals the ids of stored responses, and Mixed reports whether some node could not open them.
	Secret string
	Mixed  func() bool
	// MCP serves the tools to a client whose key has been checked.
	MCP func(w http.ResponseWriter, r *http.Request, client string)
	// Record receives each request's row when the request ends. It must not block.
	Record func(*ledger.Row)

	// Memory is what requests share.
	Memory *memlimit.Limit
	Log    *slog.Logger

	MaxBodyBytes                     int64
	OpenAfter, KeepAlive, FlushEvery time.Duration
}

const (
	requestIDHeader = "X-Spillway-Request-Id"
	nodeHeader      = "X-Spillway-Node"
	viaHeader       = "X-Spillway-Via"
)

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := everyProtocol.bare(r.URL.Path)
	r = everyProtocol.withPlainKey(r)
	route, ok := providers.FindRoute(path)
	route.Query = r.URL.RawQuery
	model, lists := strings.CutPrefix(path+"/", "/models/")
	unknownVerb := r.Method == http.MethodPost && strings.Contains(model, ":")
	switch {
	case lists && !ok && !unknownVerb:
		h.serveModels(w, r, strings.TrimSuffix(model, "/"))
	case path == "/mcp":
		h.serveMCP(w, r)
	case !ok:
		h.serveStored(w, r, path)
	case strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		writeError(w, http.StatusUpgradeRequired, "WebSocket is not served; POST to "+route.Version+route.Path+" instead")
	case r.Method != http.MethodPost:
		wrongMethod(w, r, http.MethodPost)
	default:
		h.serveModel(w, r, route)
	}
}

// serveMCP holds a tool's call to the same limits as a request to a model.
func (h *Handler) serveMCP(w http.ResponseWriter, r *http.Request) {
	caller, failure := h.authenticate(r)
	if failure != nil {
		providers.WriteFailure(w, providers.Chat, failure)
		return
	}
	if r.Method == http.MethodPost {
		claim := h.Memory.Claim()
		defer claim.Release()
		body, failure := h.readBody(w, r, providers.Generate, claim)
		if failure != nil {
			providers.WriteFailure(w, providers.Chat, failure)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	h.MCP(w, r, caller.Name)
}

// via returns the request's trail with this cluster added, unless it is there.
func (h *Handler) via(header http.Header) (string, *providers.Failure) {
	trail := header.Get(viaHeader)
	if trail == "" {
		return h.Mark, nil
	}
	if slices.Contains(strings.Split(trail, ","), h.Mark) {
		return "", failf(providers.Invalid, "this request has come back to the Spillway cluster that sent it; a provider's base_url points at the cluster itself, so correct it")
	}
	return trail + "," + h.Mark, nil
}

func failf(class providers.Class, format string, args ...any) *providers.Failure {
	return &providers.Failure{Class: class, Message: fmt.Sprintf(format, args...)}
}
