// Package signin gives people and workloads their access tokens. To browsers and
// commands it is an OAuth 2.0 authorization server, and to the company's issuer
// an OpenID Connect client.
//
// A device's sign-in goes like this, and each step may reach another node.
//
//  1. The device asks for a code. It gets a sealed device code, and a short user
//     code that the nodes tell one another.
//  2. The person confirms the user code at /device. The browser goes to the
//     issuer, with the state, nonce and PKCE verifier in a sealed cookie.
//  3. At /oauth/callback the issuer's answer is checked. One edit of the catalog
//     makes the person a client and records the approval.
//  4. The device, which has been polling /oauth/token, gets its tokens. A second
//     edit marks the approval as used.
//
// So nothing is written for anyone whom the issuer has not signed in. The
// issuer's refresh token is kept by the device, sealed inside its own, and a
// renewal writes nothing unless the person's groups have changed.
package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/auth"
	"github.com/spillway-gateway/spillway/node/internal/edit"
	"github.com/spillway-gateway/spillway/node/internal/httpjson"
)

// The paths of the routes that commands call.
const (
	DeviceAuthorizationPath = "/oauth/device_authorization"
	TokenPath               = "/oauth/token"
	RevokePath              = "/oauth/revoke"
	KeysPath                = "/v1/me/keys"
)

const (
	metadataPath = "/.well-known/oauth-authorization-server"
	devicePath   = "/device"
	loginPath    = "/oauth/login"
	callbackPath = "/oauth/callback"
)

// The grants that the token route takes.
const (
	DeviceCodeGrant = "urn:ietf:params:oauth:grant-type:device_code"
	RefreshGrant    = "refresh_token"
	JWTBearerGrant  = "urn:ietf:params:oauth:grant-type:jwt-bearer"
)

// A Cluster holds the catalog, and carries user codes between nodes.
type Cluster interface {
	edit.Cluster
	HashKey() []byte
	Publish(subject string, data []byte)
	Subscribe(subject string, handle func(data []byte))
}

// A Server serves the routes of sign-in. [Server.Run] does its background work.
type Server struct {
	cluster Cluster
	auth    *auth.Authenticator
	log     *slog.Logger
	mux     *http.ServeMux

	issuers issuers
	codes   *userCodes
	guesses auth.Guesses

	deviceCodes auth.Box[device]
	tickets     auth.Box[device]
	attempts    auth.Box[attempt]
	logins      auth.Box[login]
}

// New returns a server for a cluster that has started.
func New(cluster Cluster, callers *auth.Authenticator, log *slog.Logger) *Server {
	secret := cluster.HashKey()
	s := &Server{
		cluster: cluster, auth: callers, log: log, mux: http.NewServeMux(),
		codes:       newUserCodes(cluster),
		deviceCodes: auth.NewBox[device](secret, "swd_"),
		tickets:     auth.NewBox[device](secret, "swv_"),
		attempts:    auth.NewBox[attempt](secret, "swb_"),
		logins:      auth.NewBox[login](secret, "swr_"),
	}
	s.mux.Handle("GET "+metadataPath, api(s.metadata))
	s.mux.Handle("GET /oauth/options", api(s.options))
	s.mux.Handle("POST "+DeviceAuthorizationPath, api(s.authorizeDevice))
	s.mux.Handle("POST "+TokenPath, api(s.token))
	s.mux.Handle("POST "+RevokePath, api(s.revoke))
	s.mux.Handle("GET "+devicePath, s.page(s.askForCode))
	s.mux.Handle("POST "+devicePath, s.page(s.confirmCode))
	s.mux.Handle("GET "+loginPath, s.page(s.openDashboard))
	s.mux.Handle("GET "+callbackPath, s.page(s.callback))
	s.mux.Handle("GET "+KeysPath, s.forPerson(s.listKeys))
	s.mux.Handle("POST "+KeysPath, s.forPerson(s.createKey))
	s.mux.Handle("DELETE "+KeysPath+"/{name}", s.forPerson(s.revokeKey))
	return s
}

// Handles reports whether a path is the server's.
func Handles(path string) bool {
	return path == metadataPath || path == devicePath || strings.HasPrefix(path, "/oauth/") || strings.HasPrefix(path, KeysPath)
}

// maxBody leaves room for the largest tokens that issuers make.
const maxBody = 64 << 10

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	s.mux.ServeHTTP(w, r)
}

// Run clears away expired codes and their approvals, until ctx ends.
func (s *Server) Run(ctx context.Context) {
	defer s.issuers.close()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-time.After(time.Minute):
			s.codes.forgetExpired(now)
			s.forgetApprovals(ctx, now)
		}
	}
}

// sso returns how people sign in, or a refusal if they cannot.
func (s *Server) sso() (*catalog.SSO, error) {
	if sso := s.cluster.Catalog().SSO; sso != nil {
		return sso, nil
	}
	return nil, refuse(http.StatusNotFound, "unsupported_grant_type", "this gateway has no sign-in; ask its operator for a client key, or to set up sso")
}

// urlOf returns where browsers reach a path. It never depends on a request.
func urlOf(sso *catalog.SSO, path string) string { return strings.TrimRight(sso.URL, "/") + path }

// metadata describes the server as in RFC 8414.
func (s *Server) metadata(w http.ResponseWriter, _ *http.Request) error {
	sso, err := s.sso()
	if err != nil {
		return err
	}
	return httpjson.Write(w, http.StatusOK, struct {
		Issuer        string   `json:"issuer"`
		Device        string   `json:"device_authorization_endpoint"`
		Token         string   `json:"token_endpoint"`
		Revocation    string   `json:"revocation_endpoint"`
		Grants        []string `json:"grant_types_supported"`
		ResponseTypes []string `json:"response_types_supported"`
		AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
	}{
		Issuer: urlOf(sso, ""), Device: urlOf(sso, DeviceAuthorizationPath), Token: urlOf(sso, TokenPath), Revocation: urlOf(sso, RevokePath),
		Grants: []string{DeviceCodeGrant, RefreshGrant, JWTBearerGrant}, AuthMethods: []string{"none"},
	})
}

// options tells the dashboard where its sign-in button leads, if it has one.
func (s *Server) options(w http.ResponseWriter, _ *http.Request) error {
	var options struct {
		LoginURL string `json:"login_url,omitempty"`
	}
	if sso, err := s.sso(); err == nil {
		options.LoginURL = urlOf(sso, loginPath)
	}
	return httpjson.Write(w, http.StatusOK, options)
}

// An Error is a refusal, as OAuth words it.
type Error struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
	// RefreshToken is set if a renewal failed after the issuer had replaced its
	// own token. It takes the place of the one that was sent.
	RefreshToken string `json:"refresh_token,omitempty"`
	// Status is the reply's HTTP status.
	Status int `json:"-"`
}

func (e *Error) Error() string { return cmp.Or(e.Description, e.Code) }

// The codes of an [Error] that callers act on.
const (
	Pending      = "authorization_pending"
	SlowDown     = "slow_down"
	InvalidGrant = "invalid_grant"
	Unavailable  = "temporarily_unavailable"
)

const (
	invalidRequest = "invalid_request"
	accessDenied   = "access_denied"
)

func refuse(status int, code, format string, args ...any) error {
	return &Error{Status: status, Code: code, Description: fmt.Sprintf(format, args...)}
}

// refusalOf takes any other error, such as a lost quorum, for one that may pass.
func refusalOf(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Status: http.StatusServiceUnavailable, Code: Unavailable, Description: err.Error()}
}

// An api is a route that answers in JSON. It writes its reply, or returns an
// error and writes nothing.
type api func(http.ResponseWriter, *http.Request) error

func (serve api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := serve(w, r); err != nil {
		refusal := refusalOf(err)
		_ = httpjson.Write(w, refusal.Status, refusal) // an Error can be encoded
	}
}

// commit edits the catalog in an actor's name.
func (s *Server) commit(ctx context.Context, actor string, plan func(*edit.Draft) error) error {
	_, err := edit.Editor{Cluster: s.cluster, Log: s.log}.Commit(ctx, actor, plan)
	return err
}

// tidy makes an edit that concerns no operator, and so is not logged.
func (s *Server) tidy(ctx context.Context, plan func(*edit.Draft) error) error {
	_, err := edit.Editor{Cluster: s.cluster, Log: slog.New(slog.DiscardHandler)}.Commit(ctx, string(catalog.OriginGateway), plan)
	return err
}

func after(d time.Duration) catalog.Time { return catalog.Time(time.Now().Add(d).Unix()) }
