package ingress

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/auth"
	"github.com/spillway-gateway/spillway/node/internal/plan"
	"github.com/spillway-gateway/spillway/node/internal/router"
	"github.com/spillway-gateway/spillway/node/internal/tags"
	"github.com/spillway-gateway/spillway/providers"
)

// authenticate returns the client that sent a request.
func (h *Handler) authenticate(r *http.Request) (auth.Caller, *providers.Failure) {
	caller, err := h.Auth.Identify(r)
	if err != nil {
		failure := failf(providers.Unauthenticated, "%v", err)
		if errors.Is(err, auth.ErrExpired) {
			failure.RetryAfter = time.Second // the agent's token command has a fresh one
		}
		return caller, failure
	}
	return caller, nil
}

// readTags returns a request's tags. If its header is refused, they are the others.
func readTags(h http.Header, caller auth.Caller) (map[string]string, *providers.Failure) {
	own, err := tags.Parse(h[tags.Header]...)
	if err != nil {
		return tags.Merge(nil, caller.Client.Tags, caller.Tags), failf(providers.Invalid, "%s: %v", tags.Header, err)
	}
	return tags.Merge(own, caller.Client.Tags, caller.Tags), nil
}

// readOptions reads the headers with which a client steers its own request.
func readOptions(h http.Header, req *router.Request, config *providers.ResponderConfig) *providers.Failure {
	word := func(name string) string { return strings.ToLower(strings.TrimSpace(h.Get(name))) }

	switch policy := word("X-Retry-Policy"); policy {
	case "", "default":
	case "none":
		req.Retry = plan.Once
	case "aggressive":
		req.Retry = plan.Aggressive
	default:
		return failf(providers.Invalid, "X-Retry-Policy is %.40q; use none or aggressive, or leave it out", policy)
	}

	// The header can only lower: a background client stays so whatever it asks.
	switch priority := catalog.Word(word("X-Spillway-Priority")); priority {
	case "", catalog.PriorityInteractive:
	case catalog.PriorityBackground:
		req.Background = true
	default:
		return failf(providers.Invalid, "X-Spillway-Priority is %.40q; use background, or leave it out", priority)
	}

	if word("X-Relay-Region") != "auto" {
		req.Region = strings.TrimSpace(h.Get("X-Relay-Region"))
	}

	switch keepAlive := word("X-Stream-Keepalive"); keepAlive {
	case "", "0", "false":
	case "1", "true":
		config.OpenNow = true
	default:
		return failf(providers.Invalid, "X-Stream-Keepalive is %.40q; use 1, or leave it out", keepAlive)
	}
	return nil
}
