//go:build browser && linux

package browser

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
)

// startIssuer returns the URL of an issuer that signs in whoever comes as ada, of the group eng.
func startIssuer(t *testing.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "one", Algorithm: oidc.RS256}}}
	discovery.SetIssuer(server.URL)
	mux.Handle("/", discovery)
	// The code is the nonce, so that nothing need be kept between the two calls.
	mux.HandleFunc("/auth", func(w http.ResponseWriter, r *http.Request) {
		back := url.Values{"code": {r.FormValue("nonce")}, "state": {r.FormValue("state")}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		claims := fmt.Sprintf(`{"iss": %q, "aud": "spillway", "exp": %d, "nonce": %q, "sub": "u1", "email": "ada@corp.example", "email_verified": true, "groups": ["eng"]}`,
			server.URL, time.Now().Add(time.Hour).Unix(), r.FormValue("code"))
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "made-up", "id_token": oidctest.SignIDToken(key, "one", oidc.RS256, claims)})
	})
	return server.URL
}

func TestAPersonSignsInAndCreatesAndRevokesTheirOwnKeys(t *testing.T) {
	c := startCompany(t)
	sso := fmt.Sprintf(`{"issuer": %q, "client_id": "spillway", "url": %q, "groups": {"eng": {"team": "red"}}}`, startIssuer(t), c.URL)
	atBothWidths(t, func(_ *testing.T, b *tab) {
		b.expect(`400 .*/me/keys`)
		c.call(b, http.MethodPut, "/sso", sso)
		b.open(c.URL + "/ui/")
		b.click("main", "Sign in with SSO")
		b.see("h1", "ada@corp.example")
		b.visit("My keys")
		b.click("main", "Create key")
		b.set("name", "editor")
		b.set("lifetime", "91d")
		b.click("dialog", "Create key")
		b.see("dialog [role=alert]", "at most 90d")
		b.set("lifetime", "30d")
		b.click("dialog", "Create key")
		key := b.see("dialog pre", `sw_\w+`)
		b.click("dialog", "Send a test request")
		b.see("dialog .status", "answered")
		b.click("dialog", "Done")
		b.closed()
		b.see("[data-own-key=editor]", "Active")
		b.inspectAll("my-keys")

		b.click("[data-own-key=editor]", "Revoke")
		b.click("dialog", "Revoke key")
		b.see("main", "No keys")
		c.wantKey(b, key, http.StatusUnauthorized)
	})
}
