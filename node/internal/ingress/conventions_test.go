package ingress

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/spillway-gateway/spillway/providers"
)

func TestANewProtocolsVersionAndKeyAreUnderstood(t *testing.T) {
	c := newConventions(append(providers.Conventions(), providers.Convention{Version: "/api/v2", KeyHeader: "Toy-Pass", KeyParameter: "pass"}))
	for path, want := range map[string]string{
		"/api/v2/talk": "/talk", "/v1/api/v2/talk": "/talk", "/api/v22/talk": "/api/v22/talk",
		"/v1/v1/messages": "/messages", "/gemini/v1beta/models": "/models", "/v1alpha/models": "/models",
	} {
		if got := c.bare(path); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}

	inHeader := httptest.NewRequest(http.MethodPost, "/api/v2/talk?a=1", nil)
	inHeader.Header.Set("Toy-Pass", "sw_key")
	inQuery := httptest.NewRequest(http.MethodPost, "/api/v2/talk?a=1&pass=sw_key", nil)
	for _, r := range []*http.Request{inHeader, inQuery} {
		if r = c.withPlainKey(r); r.Header.Get("X-Api-Key") != "sw_key" || r.RequestURI != "/api/v2/talk?a=1" {
			t.Errorf("the request is to %s, with %v", r.RequestURI, r.Header)
		}
	}
}
