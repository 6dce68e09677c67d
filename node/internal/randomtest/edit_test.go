package randomtest

import (
	"fmt"
	"net/http"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/admin"
	"github.com/spillway-gateway/spillway/node/internal/nodetest"
)

// An editor changes the catalog through one node after another.
type editor struct {
	*world
	d dice
	// live has the secret of each key, by its path. A secret that is retired never comes back.
	live map[string]*key
}

// edits each make one change. They are given a key, which may have been removed.
var edits = []func(e *editor, path string, k key){
	func(e *editor, path string, k key) { // add it again, or replace its secret
		k.Disabled = false
		e.putKey(path, k)
	},
	func(e *editor, path string, k key) {
		k.Disabled = true
		e.putKey(path, k)
	},
	func(e *editor, path string, k key) { // take it out of its account
		k.Account = ""
		k.Limits = randomLimits(e.d)
		e.putKey(path, k)
	},
	func(e *editor, path string, _ key) {
		if e.change(http.MethodDelete, path, "") {
			e.retire(e.live[path])
		}
	},
	func(e *editor, path string, _ key) { e.change(http.MethodPost, path+"/clear", "{}") },
	func(e *editor, _ string, _ key) {
		name := pick(e.d, clients...)
		c := e.doc.Clients[name]
		c.Limits = randomLimits(e.d)
		e.loosen("client " + name)
		e.change(http.MethodPut, "/clients/"+name, encode(c))
	},
	func(e *editor, _ string, _ key) {
		name := pick(e.d, teams...)
		t := e.doc.Teams[name]
		t.Limits = randomLimits(e.d)
		e.loosen("team " + name)
		e.change(http.MethodPut, "/teams/"+name, encode(t))
	},
	func(e *editor, _ string, _ key) {
		routing := e.doc.Routing
		routing.Fallback = pick[catalog.Word](e.d, "equivalent", "listed")
		e.change(http.MethodPut, "/routing", encode(routing))
	},
	restrictAWhile,
	testKey,
}

func (w *world) editAtRandom() {
	e := &editor{world: w, d: w.dice("edits"), live: map[string]*key{}}
	for _, k := range w.keys {
		e.live["/providers/"+k.provider+"/keys/"+k.Name] = k
	}
	for range 8 {
		time.Sleep(time.Duration(e.d.IntN(80)) * time.Millisecond) // to spread them through the traffic
		path := pick(e.d, names(e.live)...)
		pick(e.d, edits...)(e, path, *e.live[path])
	}
}

// putKey writes a key with a new secret.
func (e *editor) putKey(path string, k key) {
	k.Secret = e.newSecret()
	k.retired = time.Time{}
	e.mu.Lock()
	e.keys[k.Secret.Reveal()] = &k
	e.mu.Unlock()
	if e.change(http.MethodPut, path, encode(k.Key)) {
		e.retire(e.live[path])
		e.live[path] = &k
	}
}

func (e *editor) retire(k *key) {
	if k.retired.IsZero() {
		k.retired = time.Now()
	}
}

func (e *editor) loosen(scope string) { e.loosened[scope] = true }

// change makes an edit, and reports whether every node has it.
func (e *editor) change(method, path, body string) bool {
	n := pick(e.d, e.nodes...)
	status, text := e.admin(n, method, admin.Prefix+path, body)
	e.note("edit: %s %s %s: %d", method, path, body, status)
	switch {
	case status == http.StatusNotFound: // The key was removed before.
		return false
	case status == http.StatusServiceUnavailable && len(e.nodes) > 1: // A busy machine can cost a cluster its leader.
		return false
	case status < 200 || status > 299:
		e.fail("a valid edit is taken", "%s %s %s: %d %s", method, path, body, status, text)
		return false
	}
	if lag := eventually(func() string { return e.lagBehind(n) }); lag != "" {
		e.fail("an edit reaches every node", "%s", lag)
		return false
	}
	return true
}

func (e *editor) lagBehind(ahead *nodetest.Node) string {
	if len(e.nodes) == 1 {
		return ""
	}
	want := e.metrics(ahead)["catalog_version"]
	for i, n := range e.nodes {
		if got := e.metrics(n)["catalog_version"]; got < want {
			return fmt.Sprintf("node%d has version %v of %v", i, got, want)
		}
	}
	return ""
}
