package mcp

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyAnotherSitesPageIsRefused(t *testing.T) {
	const loopback, network = "127.0.0.1", "192.0.2.1"
	for _, c := range []struct {
		name, origin, host, fetchSite, local string
		refused                              bool
	}{
		{"an agent behind a balancer", "", "llm.example", "", loopback, false},
		{"an editor", "vscode-file://vscode-app", "llm.example", "cross-site", network, false},
		{"a tool on the user's machine", "http://localhost:6274", "llm.example", "cross-site", network, false},
		{"the same by its address", "http://[::1]:6274", "127.0.0.1:7429", "", loopback, false},
		{"the gateway's own page", "https://llm.example", "llm.example", "", loopback, false},
		{"the same through a proxy", "https://llm.example", "127.0.0.1:7429", "same-origin", loopback, false},
		{"the same without TLS", "http://llm.example:7429", "llm.example:7429", "", network, false},
		{"a name that was pointed at loopback", "http://other.example:7429", "other.example:7429", "", loopback, true},
		{"another site", "https://other.example", "llm.example", "cross-site", network, true},
		{"a name that begins like loopback", "http://localhost.other.example", "127.0.0.1:7429", "", loopback, true},
		{"a hidden site", "null", "llm.example", "", network, true},
		{"no address", "http://%", "llm.example", "", network, true},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(c.local)})
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.host+Path, nil)
		r.Header.Set("Origin", c.origin)
		r.Header.Set("Sec-Fetch-Site", c.fetchSite)
		if f := checkOrigin(r); (f != nil) != c.refused {
			t.Errorf("%s gets %v", c.name, f)
		}
	}
}
