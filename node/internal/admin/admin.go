// Package admin is the API that operators call, under /admin/v1, and the part of
// it that any client may call about itself, under /v1/me. Its exported types are
// the bodies of its requests and replies, which the commands share.
//
// A request passes three checks. guard.go learns who made it, access.go compares
// their role with the route's permission, and scope.go narrows what is shown to a
// member or a lead.
package admin

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/cluster"
	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/auth"
	"github.com/spillway-gateway/spillway/node/internal/budget"
	"github.com/spillway-gateway/spillway/node/internal/config"
	"github.com/spillway-gateway/spillway/node/internal/httpjson"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/pool"
	"github.com/spillway-gateway/spillway/node/internal/probe"
	"github.com/spillway-gateway/spillway/node/internal/quota"
	"github.com/spillway-gateway/spillway/node/internal/router"
	"github.com/spillway-gateway/spillway/node/internal/webhook"
)

// Prefix begins the path of every route.
const Prefix = "/admin/v1"

// An API holds what the routes work on. Set every field before use.
type API struct {
	Cluster  *cluster.Cluster
	Pool     *pool.Pool
	Probes   *probe.Prober
	Router   *router.Router
	Quota    *quota.Service
	Ledger   *ledger.Ledger
	Budgets  *budget.Service
	Webhooks *webhook.Service
	Auth     *auth.Authenticator
	Log      *slog.Logger
	// Tokens returns the tokens that open the API, first the one that the
	// whole cluster takes. Zero ones are ignored.
	Tokens func() []catalog.Secret
	// ConfigError returns why a node last refused its file, or "".
	ConfigError func(node string) string
	// Getenv reads the node's variables.
	Getenv func(string) string
	// Notices are what this node found amiss when it started.
	Notices []string

	guesses auth.Guesses
}

// A route's handler writes its reply, or returns an error and writes nothing.
type route struct {
	method, path string
	needs        permission
	serve        func(http.ResponseWriter, *http.Request) error
}

func (a *API) routes() []route {
	return slices.Concat(a.catalogRoutes(), a.signInRoutes(), a.webhookRoutes(), []route{
		{http.MethodGet, "/me", anyone, a.me},
		{http.MethodGet, "/status", readTeam, a.status},
		{http.MethodGet, "/usage", readTeam, a.usage},
		{http.MethodGet, "/savings", readTeam, a.savings},
		{http.MethodGet, "/budgets", readTeam, a.budgets},
		{http.MethodGet, "/requests", readTeam, a.requests},
		{http.MethodGet, "/requests/{id}", readTeam, a.request},
		{http.MethodGet, "/quota", readAll, a.levels},
		{http.MethodGet, "/capacity", readAll, a.capacity},
		{http.MethodGet, "/policy", readAll, a.checkPolicy},
		{http.MethodGet, "/clients/{client}/reach", readTeam, a.reach},
		{http.MethodGet, "/clients/{client}/setup", readTeam, a.setup},
		{http.MethodPost, "/session", anyone, a.signIn},
		{http.MethodDelete, "/session", anyone, a.signOut},
		{http.MethodPost, "/cluster/invite", administer, a.invite},
		{http.MethodDelete, "/cluster/nodes/{node}", administer, a.removeNode},
		{http.MethodGet, "/cluster/backup", administer, a.backup},
		{http.MethodPost, "/cluster/restore", administer, a.restore},
		{http.MethodPost, "/providers/{provider}/keys/{key}/clear", administer, a.clearKey},
		{http.MethodPost, "/providers/{provider}/keys/{key}/test", administer, a.testKey},
		{http.MethodPost, "/providers/{provider}/sync", administer, a.syncModels},
	})
}

// Handler returns the API's routes, each for the roles that have its permission.
func (a *API) Handler() http.Handler { return a.guard(newMux(Prefix, a.routes(), "/status")) }

// newMux serves routes under a prefix, and suggests one of them for a wrong path.
func newMux(prefix string, routes []route, suggested string) *http.ServeMux {
	mux := http.NewServeMux()
	for _, rt := range routes {
		mux.Handle(rt.method+" "+prefix+rt.path, rt)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { writeError(w, noRoute(mux, w, r, prefix+suggested)) })
	return mux
}

// noRoute tells a wrong method from a wrong path.
func noRoute(mux *http.ServeMux, w http.ResponseWriter, r *http.Request, suggested string) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		other := *r
		other.Method = method
		if _, pattern := mux.Handler(&other); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return errorf(http.StatusNotFound, "%.200s is not a route; try %s", r.URL.Path, suggested)
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return errorf(http.StatusMethodNotAllowed, "%.200s takes %s, not %.20s", r.URL.Path, strings.Join(allowed, " or "), r.Method)
}

// An Error is the body of every refusal.
type Error struct {
	Detail struct {
		Message string `json:"message"`
		// Problems are the parts of the message, if it is about the catalog.
		Problems []catalog.Problem `json:"problems,omitempty"`
	} `json:"error"`
	// Status is the reply's HTTP status.
	Status int `json:"-"`
}

func (e *Error) Error() string { return e.Detail.Message }

func errorf(status int, format string, args ...any) error {
	e := &Error{Status: status}
	e.Detail.Message = fmt.Sprintf(format, args...)
	return e
}

func writeError(w http.ResponseWriter, err error) {
	reply := &Error{Status: http.StatusInternalServerError}
	reply.Detail.Message = err.Error()
	switch {
	case errors.As(err, &reply):
	case errors.Is(err, pool.ErrUnknown):
		reply.Status = http.StatusNotFound
	case errors.Is(err, catalog.ErrInvalid):
		reply.Status = http.StatusBadRequest
		reply.Detail.Problems, _ = errors.AsType[catalog.Problems](err)
	case errors.Is(err, catalog.ErrConflict):
		reply.Status = http.StatusPreconditionFailed
	case errors.Is(err, cluster.ErrTooOld):
		reply.Status = http.StatusConflict
	case errors.Is(err, cluster.ErrNoQuorum):
		reply.Status = http.StatusServiceUnavailable
	}
	_ = writeJSON(w, reply.Status, reply)
}

// writeJSON returns an error only if it has written nothing.
func writeJSON[T any](w http.ResponseWriter, status int, body T) error {
	return httpjson.Write(w, status, body, jsontext.WithIndent("  "))
}

const maxBody = 8 << 20

// readJSON reads a body by the configuration file's rules. It may be empty.
func readJSON[T any](w http.ResponseWriter, r *http.Request, v *T) error {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return errorf(http.StatusRequestEntityTooLarge, "the body is over %d bytes; send the change in parts", maxBody)
	}
	if err == nil {
		err = config.Decode(data, v)
	}
	if err != nil {
		return errorf(http.StatusBadRequest, "%v", err)
	}
	return nil
}
