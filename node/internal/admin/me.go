package admin

import (
	"errors"
	"net/http"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/auth"
	"github.com/spillway-gateway/spillway/node/internal/budget"
	"github.com/spillway-gateway/spillway/node/internal/perclient"
	"github.com/spillway-gateway/spillway/node/internal/tags"
)

// MePrefix begins the routes at which any client reads about itself.
const MePrefix = "/v1/me"

// Me is who a caller is. For the admin token, only Role is set.
type Me struct {
	Client string       `json:"client"`
	Team   string       `json:"team"`
	Role   catalog.Word `json:"role"`
	// Credential is the kind that the request bore, and Expires when it stops working.
	Credential auth.Credential `json:"credential,omitempty"`
	Expires    catalog.Time    `json:"expires,omitzero"`
	// Tags are on each of its requests.
	Tags map[string]string `json:"tags"`
	// Budgets are its own, and then its team's.
	Budgets []budget.Balance `json:"budgets"`
}

func (a *API) me(w http.ResponseWriter, r *http.Request) error {
	c := callerOf(r)
	balances, err := a.Budgets.BalancesOf(r.Context(), c.Name)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, Me{
		Client: c.Name, Team: c.Client.Team, Role: c.role, Credential: c.Credential, Expires: c.Expires,
		Tags: tags.Merge(nil, c.Client.Tags, c.Tags), Budgets: balances,
	})
}

// ownRoutes are the admin routes of the same names, narrowed to one client.
func (a *API) ownRoutes() []route {
	return []route{
		{http.MethodGet, "", anyone, a.me},
		{http.MethodGet, "/usage", anyone, a.usage},
		{http.MethodGet, "/savings", anyone, a.savings},
		{http.MethodGet, "/setup", anyone, a.ownSetup},
		{http.MethodGet, "/requests", anyone, a.requests},
		{http.MethodGet, "/requests/{id}", anyone, a.request},
	}
}

// MeHandler returns the routes under [MePrefix]. Whatever a client's role, they
// show only what is its own.
func (a *API) MeHandler() http.Handler {
	mux := newMux(MePrefix, a.ownRoutes(), "/usage")
	var running perclient.Limiter // Anyone may ask, and budgets read the same ledger.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		client, err := IdentifyClient(a.Auth, w, r)
		if err != nil {
			writeError(w, err)
			return
		}
		c := callerFor(client)
		c.sees = scope{client: c.Name}
		_ = running.Run(r.Context(), c.Name, func() { mux.ServeHTTP(w, withCaller(r, c)) }) // fails only if the client has gone
	})
}

// IdentifyClient returns the client that calls a route under [MePrefix], with its
// credential or from its own dashboard. A refusal is an [*Error].
func IdentifyClient(a *auth.Authenticator, w http.ResponseWriter, r *http.Request) (auth.Caller, error) {
	client, err := a.Identify(r)
	if errors.Is(err, auth.ErrNone) {
		if client, err = a.IdentifySession(r); err == nil {
			return client, checkOwnPage(r)
		}
	}
	if err != nil {
		return client, unauthorized(w, err.Error())
	}
	return client, nil
}
