// Package login gets the commands their access tokens: a person's, by a login
// that is kept in their state directory and renewed from there, and a CI job's,
// by the token of its own issuer.
package login

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/spillway-gateway/spillway/node/internal/signin"
	"github.com/spillway-gateway/spillway/node/internal/sleep"
)

// A Gateway is a cluster, by the URLs of its nodes or of its load balancer.
type Gateway struct {
	Nodes  []string
	Client *http.Client
}

// callTimeout outlasts a node's own waits for the issuer and for a quorum.
const callTimeout = 12 * time.Second

// post sends a form to each node in turn, until one answers for good. A node's
// refusal is a [*signin.Error].
func post[Out any](ctx context.Context, g Gateway, path string, form url.Values) (out Out, err error) {
	for _, node := range g.Nodes {
		out, err = postTo[Out](ctx, g.Client, node+path, form)
		if _, answered := errors.AsType[*signin.Error](err); answered || err == nil {
			break
		}
	}
	return out, err
}

func postTo[Out any](ctx context.Context, client *http.Client, target string, form url.Values) (out Out, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, strings.NewReader(form.Encode()))
	if err != nil {
		return out, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := client.Do(req)
	if err != nil {
		return out, fmt.Errorf("cannot reach %s: %w", req.URL.Host, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	body := io.LimitReader(resp.Body, 1<<20)
	refusal := &signin.Error{Status: resp.StatusCode}
	switch ok := resp.StatusCode == http.StatusOK; {
	case ok && json.UnmarshalRead(body, &out) == nil:
		return out, nil
	case !ok && json.UnmarshalRead(body, refusal) == nil && refusal.Code != "":
		return out, refusal
	}
	return out, fmt.Errorf("%s answered %s; is it a Spillway node that is ready, of a release that has sign-in?", target, resp.Status)
}

// codeOf returns the code of a node's refusal. Any other failure may pass, as
// when a node dies behind a load balancer.
func codeOf(err error) string {
	if refusal, ok := errors.AsType[*signin.Error](err); ok {
		return refusal.Code
	}
	return signin.Unavailable
}

// A token is an access token, with its times by this machine's clock.
type token struct {
	Text    string    `json:"text"`
	Expires time.Time `json:"expires"`
	// RenewAt is halfway through its life. So whoever is given it can keep it for a
	// while, and an outage of the issuer has to last that long to be noticed.
	RenewAt time.Time `json:"renew_at"`
}

func newToken(reply signin.Tokens) token {
	// A node counts in whole seconds. Without a monotonic reading, time asleep counts too.
	now, life := time.Now().Round(0), time.Duration(reply.ExpiresIn-1)*time.Second
	return token{Text: reply.AccessToken, Expires: now.Add(life), RenewAt: now.Add(life / 2)}
}

func (t token) works(refused string) bool { return t.Text != refused && time.Now().Before(t.Expires) }

func (t token) fresh(refused string) bool { return t.works(refused) && time.Now().Before(t.RenewAt) }

// retryAfter spaces out renewals that fail while the token in hand still works.
const retryAfter = 30 * time.Second

// obtain asks for a token. If the caller has none that works, it outlasts a node's
// death. A refresh token that comes with a failure is sent from then on, in form.
func obtain(ctx context.Context, g Gateway, form url.Values, insist bool) (signin.Tokens, error) {
	for deadline := time.Now().Add(2 * time.Second); ; {
		reply, err := post[signin.Tokens](ctx, g, signin.TokenPath, form)
		if refusal, ok := errors.AsType[*signin.Error](err); ok && refusal.RefreshToken != "" {
			form.Set("refresh_token", refusal.RefreshToken)
		}
		mayPass := err != nil && codeOf(err) == signin.Unavailable
		retry := mayPass && insist && !time.Now().After(deadline)
		if !retry || !sleep.For(ctx, 500*time.Millisecond) {
			return reply, err
		}
	}
}
