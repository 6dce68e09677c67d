package ingress

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/spillway-gateway/spillway/node/internal/httpjson"
	"github.com/spillway-gateway/spillway/providers"
)

func notFound(w http.ResponseWriter, r *http.Request) {
	var paths []string
	for _, route := range providers.Routes() {
		paths = append(paths, route.Version+route.Path)
	}
	providers.WriteFailure(w, providers.ProtocolAt(r.URL.Path, r.Header), failf(providers.NotFound,
		"%.200s is not a route; Spillway serves POST %s, and GET /v1/models", r.URL.Path, strings.Join(paths, ", ")))
}

func wrongMethod(w http.ResponseWriter, r *http.Request, allowed string) {
	w.Header().Set("Allow", allowed)
	writeError(w, http.StatusMethodNotAllowed, fmt.Sprintf("%.200s takes %s, not %.20s", r.URL.Path, allowed, r.Method))
}

// writeError refuses a request for how it uses HTTP.
func writeError(w http.ResponseWriter, status int, message string) {
	httpjson.WriteError(w, status, "invalid_request_error", message)
}
