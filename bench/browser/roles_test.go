//go:build browser && linux

package browser

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Any refused call would show in the console, and so fail the test.
func TestEachRoleIsShownOnlyWhatItCanUse(t *testing.T) {
	c := startCompany(t)
	var request string
	for _, client := range []string{"outsider", "member", "member"} {
		_, header := ask(t, c.Node, "coder", http.Header{"Authorization": {"Bearer key-of-" + client}})
		request = header.Get("X-Spillway-Request-Id")
	}
	must(t, c.Admin(t.Context(), http.MethodPut, "webhooks/ops", map[string]string{"url": c.URL + "/nowhere", "events": "node.down"}, nil))
	changes := regexp.MustCompile(`^(Add|Apply|Back up|Clear|Create|Disable|Edit|Enable|Remove|Restore|Revoke|Rotate|Set up sign-in|Sync|Test|Turn off)\b`)

	atBothWidths(t, func(t *testing.T, b *tab) {
		for _, role := range []struct {
			name       string
			has, lacks []string
			// changesOn are the pages on which it may change something.
			changesOn []string
		}{
			{name: "member", has: []string{"Home", "Spend", "Requests"}, lacks: []string{"Overview", "Keys", "Models", "Clients", "Teams", "Settings", "Cluster"}},
			{name: "lead", has: []string{"Home", "Spend", "Requests", "Clients", "Teams"}, lacks: []string{"Overview", "Keys", "Models", "Settings", "Cluster"}, changesOn: []string{"Home", "Clients", "Client", "Spend"}},
			{name: "viewer", has: append(pages(), "Teams", "Settings")},
		} {
			// It begins at the address of a page that only a viewer has.
			b.enter(c.Node, "key-of-"+role.name, "settings")
			shown := evaluate[[]string](b, `[...document.querySelectorAll('nav a')].map(a => a.firstChild.data)`)
			for _, page := range slices.Concat(role.has, role.lacks) {
				if slices.Contains(shown, page) != slices.Contains(role.has, page) {
					t.Errorf("the %s has the pages %q, which is wrong of %s", role.name, shown, page)
				}
			}
			check := func(page string) {
				b.inspectThemes(role.name + "-" + page)
				if evaluate[bool](b, `!!document.querySelector('[aria-label="Edit client %s"]')`, role.name) {
					t.Errorf("the %s is offered its own budget to edit on %s", role.name, page)
				}
				buttons := evaluate[[]string](b, `[...document.querySelectorAll('main button')].map(e => e.textContent)`)
				if i := slices.IndexFunc(buttons, changes.MatchString); i >= 0 && !slices.Contains(role.changesOn, page) {
					t.Errorf("the %s is offered %q on %s", role.name, buttons[i], page)
				}
			}
			for _, page := range shown {
				b.visit(page)
				check(page)
			}
			b.goTo("requests/" + request)
			check("Request")
			b.goTo(evaluate[string](b, `document.querySelector('main [href*=conversations]').hash.slice(2)`))
			check("Conversation")
			if slices.Contains(shown, "Clients") {
				b.goTo("clients/member")
				check("Client")
			}
			b.visit("Requests")
			if list := b.see("main tbody", "(?s).*qwen.*"); strings.Contains(list, "outsider") != (role.name == "viewer") {
				t.Errorf("the %s is shown the requests %s", role.name, list)
			}
			b.click(".sidebar", "Sign out")
			b.see("h1", "Sign in")
		}
	})
}
