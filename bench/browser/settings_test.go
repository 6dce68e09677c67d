//go:build browser && linux

package browser

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/spillway-gateway/spillway/bench/internal/fleet"
	"github.com/spillway-gateway/spillway/bench/internal/fleet/fleettest"
)

func TestRoutingWebhooksAndSignInAreChanged(t *testing.T) {
	c := startCompany(t)
	var signed atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/right" {
			w.WriteHeader(http.StatusNotFound)
		} else if r.Header.Get("Webhook-Signature") != "" {
			signed.Add(1)
		}
	}))
	defer receiver.Close()

	atBothWidths(t, func(t *testing.T, b *tab) {
		b.expect(`404 .*/sso`, `400 .*/webhooks/`)
		c.call(b, http.MethodPut, "/routing", "{}")
		signed.Store(0)
		b.enter(c.Node, c.token, "settings")
		b.inspect("settings-empty")
		b.click("main", "Edit routing")
		b.click("dialog", "Review change")
		b.see("dialog [role=alert]", "Nothing has been changed")
		b.set("max_wait", "2m")
		b.set("fallback", "listed")
		b.set("safety_model", "coder")
		b.save()
		c.wantEntry(b, "/routing", `"max_wait":"2m"`, `"fallback":"listed"`, `"safety_model":"coder"`)

		const hook = "[data-webhook=ops]"
		b.click("main", "Add webhook")
		b.set("name", "ops")
		b.set("url", receiver.URL+"/wrong")
		b.set("events", "budget")
		b.click("dialog", "Add webhook")
		b.see("label:has([name=events]) [role=alert]", "matches no event")
		b.set("events", "budget.*")
		b.click("dialog", "Add webhook")
		b.see("dialog pre", `whsec_\S{44}`)
		b.click("dialog", "Done")
		b.click(hook, "Test")
		b.see("dialog [role=alert]", "did not take the test event.*404")
		b.click("dialog", "Cancel")
		b.click(hook, "Edit")
		b.set("url", receiver.URL+"/right")
		b.click("dialog", "Review change")
		b.see(".difference", "^URL\\s+the stored secret → a new secret$")
		b.click("dialog", "Save")
		b.closed()
		b.doubleClick(hook, "Test")
		b.see("#toasts", "ops took the test event")
		b.closed()
		if n := signed.Load(); n != 1 {
			t.Errorf("the webhook got %d signed events, want 1", n)
		}

		b.click("main", "Set up sign-in")
		b.set("issuer", receiver.URL)
		b.set("client_id", "spillway")
		b.set("client_secret", "made-up")
		b.set("url", c.URL)
		b.click("dialog", "Add group")
		b.set("groups.0.name", "red.leads")
		b.set("groups.0.value.team", "red")
		b.set("groups.0.value.role", "lead")
		b.click("dialog", "Add group")
		b.set("groups.1.name", "*")
		b.inspectAll("sso")
		b.save()
		c.wantEntry(b, "/sso", `"groups":{"*":{},"red.leads":{"team":"red","role":"lead"}}`)
		b.click("main", "Edit sign-in")
		b.click("dialog .row:first-of-type", "Remove")
		b.save()
		c.wantEntry(b, "/sso", `"groups":{"red.leads"`, "client_secret")

		const workload = "[data-workload=builds]"
		b.click("main", "Add workload")
		for name, value := range map[string]string{"name": "builds", "issuer": receiver.URL, "audience": "spillway", "client": "outsider"} {
			b.set(name, value)
		}
		b.click("dialog", "Add claim")
		b.set("claims.0.name", "repository_id")
		b.set("claims.0.value", "12")
		b.click("dialog", "Add workload")
		b.click(workload, "Edit")
		b.set("claims.0.value", "34")
		b.save()
		b.see(workload, "repository_id=34")
		b.inspectAll("settings")

		for _, remove := range [][3]string{{hook, "Remove", "No webhooks"}, {workload, "Remove", "No workloads"}, {"main", "Turn off", "Not set up"}} {
			b.click(remove[0], remove[1])
			b.click("dialog", remove[1])
			b.see("main", remove[2])
		}
	})
}

// download presses a button, and returns the file that the page would save.
func (b *tab) download(selector, text string) []byte {
	b.t.Helper()
	evaluate[bool](b, `(() => {
		window.saved = undefined;
		URL.createObjectURL = blob => (blob.arrayBuffer().then(bytes => { window.saved = btoa(String.fromCharCode(...new Uint8Array(bytes))) }), '');
		HTMLAnchorElement.prototype.click = () => {};
		return true;
	})()`)
	b.click(selector, text)
	b.until(`window.saved`)
	saved, err := base64.StdEncoding.DecodeString(evaluate[string](b, `window.saved`))
	must(b.t, err)
	return saved
}

// upload gives the top dialog a file.
func (b *tab) upload(content []byte) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "file")
	must(b.t, os.WriteFile(path, content, 0o600))
	b.do(chromedp.SetUploadFiles(chromedp.CSS("dialog [type=file]"), []string{path}))
}

func TestTheCatalogIsExportedAppliedBackedUpAndRestored(t *testing.T) {
	c := startCompany(t)
	atBothWidths(t, func(_ *testing.T, b *tab) {
		b.expect(`412 .*/(apply|restore)`)
		b.enter(c.Node, c.token, "cluster")
		b.click("main", "Back up")
		backup := b.download("dialog", "Download")
		b.closed()
		exported := b.download("main", "Export")

		b.click("main", "Apply a file")
		b.upload([]byte("clients:\n  ann: {key: ${ANN}}\n"))
		b.click("dialog", "Review change")
		b.see("dialog [role=alert]", "names variables")
		b.upload([]byte(strings.Replace(string(exported), `"rpm": 600`, `"rpm": 700`, 1)))
		b.click("dialog", "Review change")
		b.see(".review", `^Change team red\s+limits.rpm\s+600 → 700`)
		b.inspectAll("apply")
		c.call(b, http.MethodPut, "/teams/green", "{}")
		b.click("dialog", "Apply")
		b.see("dialog [role=alert]", "changed the catalog meanwhile")
		b.click("dialog", "Edit")
		b.click("dialog", "Review change")
		b.click("dialog", "Apply")
		b.closed()
		c.wantEntry(b, "/teams", `"rpm":700`, "green")
		c.wantKey(b, "key-of-member", http.StatusOK)
		b.see("main", `(?s)Wrote team red.*dashboard from`)

		b.click("main", "Restore")
		b.upload(backup)
		b.click("dialog", "Review change")
		b.see(".review", `(?s)Changes\s+team red.*Removes\s+team green`)
		b.inspect("restore")
		c.call(b, http.MethodPut, "/teams/yellow", "{}")
		b.click("dialog", "Restore")
		b.see("dialog [role=alert]", "changed the catalog meanwhile")
		c.wantEntry(b, "/teams", "green", "yellow")
		b.click("dialog", "Edit")
		b.click("dialog", "Review change")
		b.see(".review", "team yellow")
		b.click("dialog", "Restore")
		b.closed()
		c.wantEntry(b, "/teams", `"rpm":600`, "!green")
	})
}

func TestNodesAreInvitedAndRemoved(t *testing.T) {
	f := fleettest.Start(t, fleet.Config{Nodes: 4, Regions: []string{"east", "west"}})
	must(t, f.AwaitVoters(fleettest.Context(t), 3))
	spare := map[string]*fleet.Node{"desktop": f.Node(3), "phone": f.Node(2)}
	atBothWidths(t, func(t *testing.T, b *tab) {
		row := fmt.Sprintf("[data-node=%s]", spare[b.width].Name)
		b.enter(f.Node(0), f.AdminToken, "cluster")
		b.click("main", "Add a node")
		b.click("dialog", "Show the command")
		if command := b.see("dialog pre", ".*--cluster-seeds.*"); !strings.Contains(command, f.Secret) {
			t.Errorf("the command %s lacks the secret", command)
		}
		b.inspect("invite")
		b.click("dialog", "Done")

		b.absent(row, "Remove")
		must(t, spare[b.width].Stop(fleettest.Context(t)))
		b.see(row, "Down")
		b.inspectAll("nodes")
		b.click(row, "Remove")
		b.click("dialog", "Remove node")
		b.closed()
		b.absent(row, ".")
	})
}
