package randomtest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/spillway-gateway/spillway/node/internal/admin"
	"github.com/spillway-gateway/spillway/node/internal/nodetest"
)

// testKey tries a key amid the faults, so that it may fail.
func testKey(e *editor, path string, k key) {
	if k.Disabled {
		return // An operator may try it, but checkKeys could not tell that call from a wrong one.
	}
	e.markTesting(k.Secret.Reveal())
	defer e.markTesting("")
	status, text := e.admin(pick(e.d, e.nodes...), http.MethodPost, admin.Prefix+path+"/test", "{}")
	e.note("test: %s: %d %s", path, status, text)
	if !slices.Contains([]int{http.StatusOK, http.StatusNotFound, http.StatusUnprocessableEntity}, status) {
		e.fail("a key can be tested", "%s: %d %s", path, status, text)
	}
}

func (w *world) markTesting(secret string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.testing = secret
}

// failedTests returns the problem of each key that a node shows to have failed its test.
func (w *world) failedTests(n *nodetest.Node) map[string]string {
	problems := map[string]string{}
	for _, k := range w.status(n).Keys {
		if k.FailedTest != nil {
			problems[k.Provider+"/"+k.Name] = k.FailedTest.Problem
		}
	}
	return problems
}

func checkFailedTests(w *world, fail complaint) {
	for _, n := range w.nodes[1:] {
		trouble := eventually(func() string {
			if got, want := w.failedTests(n), w.failedTests(w.nodes[0]); !maps.Equal(got, want) {
				return fmt.Sprintf("%s shows %v, and the first node %v", n.URL, got, want)
			}
			return ""
		})
		if trouble != "" {
			fail("%s", trouble)
		}
	}
	if w.mayLoseCalls() {
		return
	}
	for id, problem := range w.failedTests(w.nodes[0]) {
		failedWithItsSecret := func(c *call) bool {
			k := w.keys[c.secret]
			isCurrent := k != nil && k.provider+"/"+k.Name == id && k.retired.IsZero()
			return isCurrent && c.mayBeTest && (c.fault != "" || !c.served)
		}
		if !slices.ContainsFunc(w.calls, failedWithItsSecret) {
			fail("%s is shown as %s", id, problem)
		}
	}
}
