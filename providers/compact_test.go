package providers_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/spillway-gateway/spillway/providers"
)

func TestOnlyAMissingRouteHasTheModelSummarise(t *testing.T) {
	for code, wantCalls := range map[string]int{"model_not_found": 1, "DeploymentNotFound": 1, "not_found": 2} {
		calls := 0
		p := offline(t, providers.Config{Protocol: providers.Responses, BaseURL: anyURL}, func(w http.ResponseWriter, _ *http.Request) {
			calls++
			w.WriteHeader(http.StatusNotFound)
			_, _ = fmt.Fprintf(w, `{"error":{"code":%q,"message":"Not here."}}`, code)
		})
		request := parseAs(t, providers.Responses, providers.Compact, `{"model":"coder","input":[{"role":"user","content":"Plan it."}]}`)
		if _, f := p.Send(t.Context(), request, attempt("their-id")); f == nil || calls != wantCalls {
			t.Errorf("%s: %d calls ended in %v, want %d and a failure", code, calls, f, wantCalls)
		}
	}
}
