package admin

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/pool"
	"github.com/spillway-gateway/spillway/providers"
)

// Cleared is the reply to clearing a key.
type Cleared struct {
	// Holds is how many waits were ended.
	Holds int `json:"holds"`
}

func (a *API) clearKey(w http.ResponseWriter, r *http.Request) error {
	key, err := a.keyOf(r)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, Cleared{a.Quota.Clear(key.Quota())})
}

// keyOf returns the key that a path names, as the latest edit on any node left it.
func (a *API) keyOf(r *http.Request) (*pool.Key, error) {
	a.editor().Latest(r.Context())
	return a.Pool.Table().Key(r.PathValue("provider"), r.PathValue("key"))
}

// A Test asks for a key to be tried. With no models it is tried on the cheapest
// of its provider's models that it can use.
type Test struct {
	// Models are the provider's own ids.
	Models []string `json:"models,omitempty"`
	// All tries every model of the provider that the catalog names.
	All bool `json:"all,omitzero"`
}

// TestResults is the reply to a [Test].
type TestResults struct {
	OK      bool         `json:"ok"`
	Results []TestResult `json:"results"`
}

// An Untested is the 422 that answers a [Test] when no model is known, and the
// provider has listed none. Results has its refusal to list them, if it refused.
type Untested struct {
	Error
	Results []TestResult `json:"results"`
}

// A TestResult is the outcome of one tiny request.
type TestResult struct {
	Provider string `json:"provider"`
	Key      string `json:"key"`
	// Model is "" if none is known, and the provider refused to list them.
	Model  string `json:"model"`
	OK     bool   `json:"ok"`
	Millis int64  `json:"ms"`
	// Problem is the class of the failure, and Detail the provider's own words.
	Problem string `json:"problem,omitempty"`
	Detail  string `json:"detail,omitempty"`
	Advice  string `json:"advice,omitempty"`

	class providers.Class
}

func (a *API) testKey(w http.ResponseWriter, r *http.Request) error {
	var test Test
	if err := readJSON(w, r, &test); err != nil {
		return err
	}
	key, err := a.keyOf(r)
	if err != nil {
		return err
	}
	models := test.Models
	if len(models) == 0 {
		began := time.Now()
		var failure *providers.Failure
		if models, failure = a.modelsFor(r.Context(), key); failure != nil {
			return writeJSON(w, http.StatusUnprocessableEntity, a.untested(r.Context(), key, newTestResult(key, "", began, failure)))
		}
	}
	results := a.runTest(r.Context(), key, test, models)
	a.recordTest(r.Context(), key, test, results)
	failed := slices.ContainsFunc(results, func(r TestResult) bool { return !r.OK })
	return writeJSON(w, http.StatusOK, TestResults{OK: !failed, Results: results})
}

// untested words a failure to list a provider's models. A refusal also fails the key's test.
func (a *API) untested(ctx context.Context, key *pool.Key, listing TestResult) (reply Untested) {
	remedy := "Declare one under models, or name one to try."
	if listing.class != providers.Unsupported {
		remedy = listing.Advice
		reply.Results = []TestResult{listing}
		a.recordTest(ctx, key, Test{}, reply.Results)
	}
	reply.Detail.Message = fmt.Sprintf("no model of provider %s is known, and asking it failed (%s: %s). %s", key.Provider, listing.Problem, listing.Detail, remedy)
	return reply
}

// runTest returns at least one result.
func (a *API) runTest(ctx context.Context, key *pool.Key, test Test, models []string) (results []TestResult) {
	anyWillDo := len(test.Models) == 0 && !test.All
	for i, model := range models {
		began := time.Now()
		result := newTestResult(key, model, began, a.Probes.Test(ctx, key, model))
		if anyWillDo && result.class == providers.NoAccess && i < len(models)-1 {
			continue
		}
		results = append(results, result)
		if anyWillDo || result.holdsForEveryModel() || result.class == providers.Canceled {
			break
		}
	}
	return results
}

func (r TestResult) holdsForEveryModel() bool {
	return r.class == providers.BadKey || r.class == providers.NoCredit || r.class == providers.Unreachable
}

// modelsFor returns the models of a key's provider in the catalog, or else the
// first that the provider itself lists.
func (a *API) modelsFor(ctx context.Context, key *pool.Key) (ids []string, failure *providers.Failure) {
	for _, t := range a.Pool.Table().Targets(key.Provider) {
		ids = append(ids, t.ID)
	}
	if len(ids) > 0 {
		return ids, nil
	}
	listed, failure := a.Pool.ListModelsWith(ctx, key)
	if failure != nil {
		return nil, failure
	}
	if len(listed) == 0 {
		return nil, &providers.Failure{Class: providers.Unsupported, Message: "it lists none"}
	}
	return slices.Sorted(maps.Keys(listed))[:1], nil
}

// recordTest has every node show what a test says of its key. One answer passes it.
// A failure counts unless it is a rate limit, or may be of a model that the caller chose.
func (a *API) recordTest(ctx context.Context, key *pool.Key, test Test, results []TestResult) {
	last := results[len(results)-1]
	var failed *pool.FailedTest
	switch {
	case slices.ContainsFunc(results, func(r TestResult) bool { return r.OK }):
	case last.class == providers.Canceled, last.class == providers.Throttled, last.class == providers.TooLarge:
		return
	case len(test.Models) > 0 && !last.holdsForEveryModel():
		return
	default:
		failed = &pool.FailedTest{Time: time.Now().UTC(), Model: last.Model, Problem: last.Problem, Detail: last.Detail, Advice: last.Advice}
	}
	if err := a.Pool.RecordTest(ctx, key, failed); err != nil {
		a.Log.Warn("the result of a key's test was not stored", "provider", key.Provider, "key", key.Name, "error", err)
	}
}

func newTestResult(key *pool.Key, model string, began time.Time, failure *providers.Failure) TestResult {
	result := TestResult{Provider: key.Provider, Key: key.Name, Model: model, OK: failure == nil, Millis: time.Since(began).Milliseconds()}
	if failure != nil {
		result.class = failure.Class
		result.Problem = failure.Class.String()
		result.Detail = failure.Message
		result.Advice = advice(failure, model)
	}
	return result
}

func advice(f *providers.Failure, model string) string {
	switch f.Class {
	case providers.BadKey:
		return "The provider does not accept this key. Replace its secret, or check that base_url is the key's own provider."
	case providers.NoCredit:
		return "The account is out of money or over its cap. Top it up, then test the key again."
	case providers.NoAccess:
		if model == "" {
			return "The server has no list of models at this address. Check its base_url, or declare a model for it."
		}
		return fmt.Sprintf("This key cannot use %s. Check the name and base_url, or ask the provider for access.", model)
	case providers.Throttled, providers.TooLarge:
		return "The key works, but its account is at a rate limit. Try again shortly."
	case providers.Unreachable:
		return "No connection was made. Check the provider's base_url, proxy and ca_file, and this node's network."
	case providers.Unavailable:
		return "The provider is failing or silent. Check its base_url, or try again shortly."
	default:
		return "The provider refused a plain request. Check its protocol and profile."
	}
}
