//go:build browser && linux

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/spillway-gateway/spillway/bench/internal/fleet"
	"github.com/spillway-gateway/spillway/bench/internal/fleet/fleettest"
	"github.com/spillway-gateway/spillway/providers/simulator"
)

// onOwnNodes is atBothWidths for a test that starts a node at each width. The page
// is left before the node stops, as its next refresh would fail.
func onOwnNodes(t *testing.T, test func(t *testing.T, b *tab)) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		test(t, b)
		b.open("about:blank")
	})
}

// startWithOpenAI starts a node whose one provider is simulated, and has the keys a and b.
func startWithOpenAI(t *testing.T, more string) (*simulator.Simulator, *fleet.Fleet) {
	sim, lab := startLab(t, simulator.Config{Provider: simulator.OpenAI, NoAccountHeaders: true})
	t.Cleanup(sim.ClearFaults)
	file := fmt.Sprintf("providers: {openai: {base_url: %q, keys: [{name: a, secret: made-up-a}, {name: b, secret: made-up-b}]}}\n", lab)
	return sim, fleettest.Start(t, fleet.Config{Standalone: true, File: file + more})
}

// wantAnswer sends a request that must be served, and returns the reply's header.
func wantAnswer(t *testing.T, n *fleet.Node, model string) http.Header {
	t.Helper()
	status, header := ask(t, n, model, nil)
	if status != http.StatusOK {
		t.Fatalf("a request for %s gets %d", model, status)
	}
	return header
}

// replaceSecret fills in the form that a button of that name has opened.
func (b *tab) replaceSecret(secret string) {
	b.t.Helper()
	b.see("dialog h2", "Replace the secret")
	b.set("secret", secret)
	b.click("dialog", "Review change")
	b.absent("dialog", secret)
	b.click("dialog", "Save")
}

func TestAFirstKeyWithAWrongSecretIsShownSoUntilItIsMended(t *testing.T) {
	onOwnNodes(t, func(t *testing.T, b *tab) {
		sim, lab := startLab(t, simulator.Config{Provider: simulator.Anthropic})
		sim.Inject(simulator.Fault{Kind: simulator.Revoke, Key: "made-up-wrong"})
		f := fleettest.Start(t, fleet.Config{Standalone: true})
		b.enter(f.Node(0), f.AdminToken, "overview")

		b.click("main", "Add key")
		b.set("provider", "anthropic")
		b.set("name", "main")
		b.set("base_url", lab)
		b.set("secret", "made-up-wrong")
		b.inspect("first-key")
		b.click("dialog", "Add key")
		b.see("dialog", `(?s)anthropic/main failed its test.*Replace its secret`)
		b.inspect("first-key-failed")
		b.click("dialog", "Close")
		b.closed()
		b.see(".findings", "anthropic has no usable key")
		b.see(".steps", "No key works yet")
		b.absent(".steps .done", ".")
		b.inspectAll("guide-wrong-secret")

		must(t, f.Node(0).Restart(fleettest.Context(t)))
		b.expect("ERR_CONNECTION_(REFUSED|RESET)|ERR_EMPTY_RESPONSE|status of 503")
		b.goTo("keys")
		b.see(`[data-key="anthropic/main"]`, "Failed its test")
		b.see("nav", `Keys\s*1`)
		b.goTo("overview")
		b.click(".findings", "Replace secret")
		b.replaceSecret("made-up-right")
		b.see("#toasts", "anthropic/main works")
		b.see(".steps .done", "anthropic/main")
		wantAnswer(t, f.Node(0), "claude-sonnet-5")
		b.see(".findings", "All is well")
	})
}

func TestAPoolWithNoUsableKeyIsShownWithWhatMendsIt(t *testing.T) {
	onOwnNodes(t, func(t *testing.T, b *tab) {
		sim, f := startWithOpenAI(t, "")
		wantAnswer(t, f.Node(0), "gpt-4.1")
		b.enter(f.Node(0), f.AdminToken, "keys")
		b.click(`[data-key="openai/a"]`, "Disable")
		b.click("dialog", "Save")
		b.closed()
		b.see(`[data-key="openai/a"]`, "Disabled")
		b.click(`[data-key="openai/b"]`, "Disable")
		b.see("dialog", "no other usable key")
		b.click("dialog", "Save")
		b.closed()
		b.goTo("models?q=gpt-4.1")
		b.see(`[data-model="gpt-4.1"]`, "no usable key")
		b.goTo("overview")
		b.see(".findings", "openai has no usable key")
		b.absent(".findings", "All is well")
		b.click(".findings", "Enable key a")
		b.click("dialog", "Save")
		b.see(".findings", "All is well")

		topUp := sim.Inject(simulator.Fault{Kind: simulator.NoCredit})
		ask(t, f.Node(0), "gpt-4.1", nil)
		b.see(".findings", `(?s)openai has no usable key.*openai/a is out of credit, since`)
		b.inspectAll("overview-parked")
		topUp()
		b.click(".findings", "Test again")
		b.see("#toasts", "openai/a works")
		b.absent(".findings", "usable key|out of credit")
		wantAnswer(t, f.Node(0), "gpt-4.1")
	})
}

func TestAServerIsMendedAfterAWrongAddressAndAWrongSecret(t *testing.T) {
	onOwnNodes(t, func(t *testing.T, b *tab) {
		sim, lab := startLab(t, simulator.Config{Models: []simulator.Model{{ID: "coder"}}})
		sim.Inject(simulator.Fault{Kind: simulator.Revoke, Key: "made-up-wrong"})
		gone := httptest.NewServer(http.NotFoundHandler())
		gone.Close()
		b.expect(`422 .*/keys/one/test`)
		f := fleettest.Start(t, fleet.Config{Standalone: true})
		b.enter(f.Node(0), f.AdminToken, "providers")

		b.click("main", "Add provider")
		b.set("name", "one")
		b.set("server", "lab")
		b.set("base_url", gone.URL)
		b.set("secret", "made-up-wrong")
		b.click("dialog", "Add key")
		b.see("dialog", "No connection was made")
		b.see("[data-provider=lab]", regexp.QuoteMeta(gone.URL))
		b.click("dialog", "Edit address")
		b.set("base_url", lab)
		b.click("dialog", "Review change")
		b.see("dialog", regexp.QuoteMeta(gone.URL+" → "+lab))
		b.click("dialog", "Save")
		b.see("dialog", "does not accept this key")
		b.click("dialog", "Close")
		b.closed()

		b.goTo("keys")
		b.click(`[data-key="lab/one"]`, "Remove")
		b.click("dialog", "Remove key")
		b.closed()
		b.goTo("providers")
		b.see(".findings", "lab has no key")
		b.click(".findings", "Add key")
		b.set("name", "two")
		b.set("secret", "made-up-right")
		b.click("dialog", "Add key")
		b.see("#toasts", `lab/two works.*It has \d+ models`)
		b.see("[data-provider=lab]", "Ready")
		b.goTo("models")
		b.see("[data-model=coder]", "lab")
		wantAnswer(t, f.Node(0), "coder")
	})
}

func TestASilentProvidersTestShowsProgressAndHowItEnded(t *testing.T) {
	onOwnNodes(t, func(t *testing.T, b *tab) {
		sim, f := startWithOpenAI(t, "")
		b.enter(f.Node(0), f.AdminToken, "keys")
		const row = `[data-key="openai/a"]`
		speak := sim.Inject(simulator.Fault{Kind: simulator.Silence})
		b.click(row, "Test")
		b.see("dialog", `given 30 seconds. \d+ s`)
		b.inspect("silent-test")
		b.click("dialog", "Close")
		b.see("#toasts", "goes on")
		b.see(row, "Testing")
		speak()
		b.see("#toasts", "openai/a works")

		b.goTo("providers")
		b.click("[data-provider=openai]", "Edit")
		b.set("timeouts.header", "300ms")
		b.save()
		b.goTo("keys")
		sim.Inject(simulator.Fault{Kind: simulator.Silence})
		b.click(row, "Test")
		b.see("dialog", "failing or silent")
		b.see(row, "Failed its test")
	})
}

func TestEveryNodeShowsAnOutageAFailedTestAndASickNode(t *testing.T) {
	sim, lab := startLab(t, simulator.Config{Provider: simulator.Anthropic})
	file := fmt.Sprintf("providers: {anthropic: {base_url: %q, keys: [{name: a, secret: made-up-a}, {name: b, secret: made-up-b, disabled: true}, {name: c, secret: made-up-c}]}}\n", lab)
	f := fleettest.Start(t, fleet.Config{Nodes: 2, File: file})
	here, there := f.Node(0), f.Node(1)
	untouched := wantAnswer(t, there, "claude-haiku-4-5").Get("X-Spillway-Request-Id")

	sim.Inject(simulator.Fault{Kind: simulator.Revoke, Key: "made-up-c", Count: 1})
	must(t, there.Admin(t.Context(), http.MethodPost, "providers/anthropic/keys/c/test", nil, nil))
	must(t, there.Admin(t.Context(), http.MethodPut, "providers/anthropic/keys/c", map[string]any{"regions": []string{"nowhere"}}, nil)) // so that no answer mends it
	sim.Inject(simulator.Fault{Kind: simulator.Overload, Model: "claude-sonnet-5", RetryAfter: 5 * time.Minute})
	_, header := ask(t, there, "claude-sonnet-5", nil)
	must(t, there.Reload(file+"provders: {}"))

	atBothWidths(t, func(_ *testing.T, b *tab) {
		b.enter(here, f.AdminToken, "overview")
		b.see(".findings", `anthropic is failing on claude-sonnet-5, since \d\d:\d\d:\d\d.*\s+Overloaded`)
		b.see(".findings", "anthropic/c failed its test")
		b.see(".findings", `(?s)Node b has not applied its configuration.*provders`)
		b.inspectAll("overview-outage")
		b.click(".findings", "Requests it touched")
		b.until(`!!document.querySelector('tbody [href$=%q]')`, header.Get("X-Spillway-Request-Id"))
		b.until(`!document.querySelector('tbody [href$=%q]')`, untouched)
	})

	status, err := here.Command(t.Context(), "status").CombinedOutput()
	must(t, err)
	for _, want := range []string{"anthropic/c failed its test", `failing on claude-sonnet-5, since .*: Overloaded`, "configuration of node b is not applied"} {
		if !regexp.MustCompile(want).Match(status) {
			t.Errorf("status does not say %q:\n%s", want, status)
		}
	}
}

func TestTheOverviewKeepsItsRangeAndFocusAndLeadsToRequests(t *testing.T) {
	onOwnNodes(t, func(t *testing.T, b *tab) {
		sim, f := startWithOpenAI(t, "")
		node := f.Node(0)
		wantAnswer(t, node, "gpt-4.1")
		sim.Inject(simulator.Fault{Kind: simulator.Throttle, Count: 1})
		failedOver := wantAnswer(t, node, "gpt-4.1").Get("X-Spillway-Request-Id")
		b.enter(node, f.AdminToken, "overview")
		b.click("main", "24 hours")
		b.see("[aria-pressed=true]", "24 hours")
		b.reload()
		b.see("[aria-pressed=true]", "24 hours")

		// More requests come than the list has room for, and the charts go on.
		link := fmt.Sprintf(`.latest [href$=%q]`, failedOver)
		b.do(chromedp.WaitVisible(chromedp.CSS(link)), chromedp.Focus(chromedp.CSS(link)))
		for range 7 {
			wantAnswer(t, node, "gpt-4.1")
		}
		b.see(".charts", `Requests\s+9\s*1 failed over`)
		b.see(".latest header", "Held")
		b.until(`document.activeElement.matches(%q)`, link)

		wantOnlyThatRequest := func() {
			b.see("h1", "Requests")
			b.until(`document.querySelectorAll('tbody tr').length === 1 && !!document.querySelector('tbody [href$=%q]')`, failedOver)
		}
		b.click(".charts", "1 failed over")
		wantOnlyThatRequest()
		b.back()
		b.see("[aria-pressed=true]", "24 hours")

		const bar = `.chart.warn .bars`
		b.until(`document.querySelector(%q)?.getAttribute('d') > ''`, bar)
		at := evaluate[[]float64](b, `(e => (e.scrollIntoView({block: 'center'}), (r => [r.x + r.width / 2, r.y + r.height / 2])(e.getBoundingClientRect())))(document.querySelector(%q))`, bar)
		b.do(chromedp.MouseClickXY(at[0], at[1]))
		wantOnlyThatRequest()
		if span := evaluate[int](b, `(p => (Date.parse(p.get('until')) - Date.parse(p.get('since'))) / 60000)(new URLSearchParams(location.hash.split('?')[1]))`); span != 30 {
			t.Errorf("the bar of half an hour leads to %d minutes", span)
		}
	})
}
