package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/cloud"
	"github.com/spillway-gateway/spillway/providers/internal/protocol"
)

const (
	viaHeader     = "X-Spillway-Via"
	omittedHeader = "X-Spillway-Omitted"
)

// isAgentHeader reports whether a client's header means the same in every protocol.
func isAgentHeader(name string) bool {
	switch name {
	case "User-Agent", "Originator", "X-App", "Session-Id", "Thread-Id", "X-Session-Id", "X-Session-Affinity", "X-Grok-Conv-Id":
		return true
	}
	return strings.HasPrefix(name, "X-Claude-Code-") || strings.HasPrefix(name, "X-Codex-") || strings.HasPrefix(name, "X-Openai-Internal-Codex-")
}

// privateHeaders are those of a protocol's own that may hold a credential, an origin or a choice of account.
var privateHeaders = regexp.MustCompile(`(?i)-(api-?key|key|token|auth|authorization|secret|cookie|organization|project|workspace|browser)(-|$)`)

// forwardable returns the client's headers that may go to a provider of its own
// protocol: the agent's, and the protocol's, whether or not those are known.
func forwardable(h http.Header, spec *protocol.Spec) (kept http.Header, withheld []string) {
	kept = http.Header{}
	for name, values := range h {
		name = http.CanonicalHeaderKey(name)
		switch own := strings.HasPrefix(name, spec.Headers); {
		case name == spec.KeyHeader: // It holds the client's key for the gateway.
		case own && privateHeaders.MatchString(name):
			withheld = append(withheld, name)
		case own, isAgentHeader(name):
			kept[name] = values
		}
	}
	return kept, withheld
}

func configuredHeaders(configured map[string]string) (http.Header, error) {
	h := http.Header{}
	for name, value := range configured {
		if name == "" || strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c) }) {
			return nil, fmt.Errorf("headers has %q, which is not a header's name", name)
		}
		if hasControl(value) {
			return nil, fmt.Errorf("the header %s has a line break or another control character in its value", name)
		}
		h.Set(name, value)
	}
	return h, nil
}

func hasControl(s string) bool {
	return strings.ContainsFunc(s, func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f })
}

// dress gives an upstream request all its headers but the key.
func (p *Provider) dress(o *outbound) {
	h := http.Header{}
	h.Set("User-Agent", "spillway")
	h.Set("Accept", "application/json")
	if o.stream {
		h.Set("Accept", "text/event-stream")
	}
	if o.body != nil {
		h.Set("Content-Type", "application/json")
	}
	if o.via != "" {
		h.Set(viaHeader, o.via)
	}
	maps.Copy(h, o.target.Header)
	maps.Copy(h, p.headers)
	o.keyHeader = o.upstream.Dress(h, o.target.Header, &p.profile)
	o.header = h
}

// authorize gives a request the headers of o, and then the key.
func (p *Provider) authorize(r *http.Request, o *outbound) *Failure {
	maps.Copy(r.Header, o.header)
	r.Host = cmp.Or(p.headers.Get("Host"), r.Host)
	var err error
	switch secret := strings.TrimSpace(o.secret); {
	case hasControl(secret) && !strings.HasPrefix(secret, "{"), strings.HasPrefix(secret, "{") && p.google == nil:
		return failf(BadKey, "the key is not one line of text; paste it again")
	case p.google != nil:
		err = p.google.Authorize(r, secret)
	case p.azure != nil && p.azure.Mints(secret):
		err = p.azure.Authorize(r, secret)
	case p.aws != nil && p.aws.Signs(secret):
		// The chain does not tell missing credentials from a service that is down.
		err = p.aws.Sign(r, o.body, secret, p.profile.SigningName)
	case secret == "":
	case o.keyHeader == "", o.invokes, p.azure != nil && strings.HasPrefix(secret, "eyJ"): // an Entra token
		r.Header.Set("Authorization", "Bearer "+secret)
	default:
		r.Header.Set(o.keyHeader, secret)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(r.Context().Err(), context.Canceled) && !errors.Is(context.Cause(r.Context()), errDeadline):
		return failf(Canceled, "the client hung up")
	case errors.Is(err, cloud.ErrBadCredentials):
		return failf(BadKey, "%v", err)
	}
	return failf(Unreachable, "%v", err)
}
