//go:build browser && linux

package browser

import (
	"net/http"
	"testing"
)

// A form edits the entry at a path. A button in a row of a page opens it.
type form struct{ path, page, row, button string }

// A collision is an edit in the dashboard that a colleague's overtakes.
type collision struct {
	name string
	form
	// before and theirs are put at the form's path.
	before, theirs string
	mine           func(b *tab)
	// shown is a pattern for what is left of mine, and want is as for wantEntry.
	shown string
	want  []string
}

func setting(name, value string) func(*tab) { return func(b *tab) { b.set(name, value) } }

func removingFirst(field string) func(*tab) {
	return func(b *tab) { b.click("dialog [name="+field+"] .row:first-of-type", "Remove") }
}

func collisions() []collision {
	provider := func(more string) string {
		return `{"protocol": "chat", "base_url": "http://127.0.0.1:1", ` + more + `}`
	}
	sso := func(groups string) string {
		return `{"issuer": "http://127.0.0.1:1", "client_id": "spillway", "url": "http://127.0.0.1:2", "groups": {"all": {}, ` + groups + `}}`
	}
	ofProvider := form{"/providers/spare", "providers", "[data-provider=spare]", "Edit"}
	ofKey := form{"/providers/spare/keys/one", "keys", `[data-key="spare/one"]`, "Edit"}
	ofTeam := form{"/teams/green", "teams", "[data-team=green]", "Edit"}
	ofSSO := form{"/sso", "settings", "main", "Edit sign-in"}
	return []collision{
		{
			name: "their field that my form hid is kept", form: ofProvider,
			before: `{"profile": "openai", "base_url": "http://127.0.0.1:1"}`, theirs: provider(`"profile": "openai"`),
			mine: setting("weight", "3"), shown: `^Weight\s+not set → 3$`, want: []string{`"protocol":"chat"`, `"weight":3`},
		},
		{
			name: "the last header stays removed", form: ofProvider,
			before: provider(`"headers": {"X-Tenant": "one"}`), theirs: provider(`"order": 2`),
			mine: removingFirst("headers"), shown: `X-Tenant\s+the stored secret → not set$`, want: []string{"!X-Tenant", `"order":2`},
		},
		{
			name: "their limit outlasts the removal of my last", form: ofTeam,
			before: `{"limits": {"rpm": 60}}`, theirs: `{"limits": {"rpm": 60, "tpm": 9000}}`,
			mine: setting("limits.rpm", ""), shown: `60 → not set$`, want: []string{`"limits":{"tpm":9000}`},
		},
		{
			name: "a budget that they removed comes back whole", form: ofTeam,
			before: `{"budget": {"usd": 10, "per": "day"}}`, theirs: `{"weight": 2}`,
			mine: setting("budget.usd", "20"), shown: `(?s)not set → 20.*A day$`, want: []string{`"usd":20,"per":"day"`, `"weight":2`},
		},
		{
			name: "so does a deployment's price", form: ofProvider,
			before: provider(`"targets": {"east": {"order": 2, "price": {"input": 1, "output": 5}}}`), theirs: provider(`"targets": {"east": {"order": 2}}`),
			mine: setting("targets.0.value.price.input", "3"), shown: `(?s)not set → 3.*not set → 5`, want: []string{`"input":3,"output":5`},
		},
		{
			name: "what mine leaves no place for is shown to go", form: ofKey,
			before: `{"secret": "made-up-spare"}`, theirs: `{"limits": {"rpm": 60}}`,
			mine: setting("account", "acme"), shown: `Requests a minute\s+60 → not set`, want: []string{`"account":"acme"`, "!rpm"},
		},
		{
			name: "a group that loses its team stays", form: ofSSO,
			before: sso(`"eng": {"team": "red"}`), theirs: sso(`"eng": {"team": "red"}, "ops": {}`),
			mine: setting("groups.1.value.team", ""), shown: `red → not set$`, want: []string{`"eng":{}`, `"ops":{}`},
		},
		{
			name: "a group that I remove goes whole", form: ofSSO,
			before: sso(`"admins": {"team": "red"}`), theirs: sso(`"admins": {"team": "red", "role": "admin"}`),
			mine: removingFirst("groups"), shown: `^Groups: admins\s+team red, role admin → not set$`, want: []string{`"groups":{"all":{}}`},
		},
	}
}

func TestMineGoesOnTopOfAColleaguesChangeAsItIsShown(t *testing.T) {
	onOwnNodes(t, func(t *testing.T, b *tab) {
		c := startCompany(t)
		b.expect(`412 `)
		b.enter(c.Node, c.token, "cluster")
		for _, test := range collisions() {
			t.Log(test.name)
			c.call(b, http.MethodPut, test.path, test.before)
			b.goTo(test.page)
			b.click(test.row, test.button)
			test.mine(b)
			b.click("dialog", "Review change")
			b.see(".difference", "→")
			c.call(b, http.MethodPut, test.path, test.theirs)
			b.click("dialog", "Save")
			b.see(".review", "Their change")
			b.see(".review .difference:last-child", test.shown)
			b.click("dialog", "Apply mine on top")
			b.closed()
			c.wantEntry(b, test.path, test.want...)
		}
	})
}
