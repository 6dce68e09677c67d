package ingress

import (
	"cmp"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers"
)

// conventions undo the ways in which the protocols' clients differ before their route is known.
type conventions struct {
	versions *regexp.Regexp         // matches those at the start of a path
	keyed    []providers.Convention // those that have their own place for a key
}

var everyProtocol = newConventions(providers.Conventions())

func newConventions(all []providers.Convention) conventions {
	versions := []string{"/v1alpha"} // Google's SDKs can be set to it.
	var c conventions
	for _, p := range all {
		if version := regexp.QuoteMeta(p.Version); !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
		if p.KeyHeader != "" {
			c.keyed = append(c.keyed, p)
		}
	}
	c.versions = regexp.MustCompile("^(" + strings.Join(versions, "|") + ")+/")
	return c
}

// basePaths are what agents that were set up for LiteLLM have in front of a route.
var basePaths = []string{"/anthropic/", "/openai/", "/openai_passthrough/", "/cursor/", "/gemini/"}

// bare strips a path of its base, and of its version, which base URLs leave out or double.
func (c conventions) bare(p string) string {
	p = path.Clean(p)
	for _, base := range basePaths {
		if rest, ok := strings.CutPrefix(p, base); ok {
			p = "/" + rest
			break
		}
	}
	return p[max(0, len(c.versions.FindString(p))-len("/")):]
}

// withPlainKey returns a request that has in X-Api-Key the key that it gave in a protocol's
// own way. The key leaves the URL here, so that nothing later can pass it on.
func (c conventions) withPlainKey(r *http.Request) *http.Request {
	for _, p := range c.keyed {
		key := r.Header.Get(p.KeyHeader)
		if key == "" && p.KeyParameter != "" && r.URL.RawQuery != "" {
			key = r.URL.Query().Get(p.KeyParameter)
		}
		if key == "" {
			continue
		}
		query := r.URL.Query()
		query.Del(p.KeyParameter)
		r = r.Clone(r.Context())
		r.URL.RawQuery = query.Encode()
		r.RequestURI = r.URL.RequestURI()
		r.Header.Set(p.KeyHeader, key) // It may also tell the client's protocol.
		r.Header.Set("X-Api-Key", cmp.Or(r.Header.Get("X-Api-Key"), key))
	}
	return r
}
