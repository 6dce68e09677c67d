//go:build browser && linux

package browser

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/bench/internal/fleet/fleettest"
)

var pose = flag.Duration("pose", 0, "let the demo run this long, to fill its charts for screenshots")

func TestTheDemoIsBrokenFromItsPageAndCarriesOn(t *testing.T) { onOwnNodes(t, breakTheDemo) }

func breakTheDemo(t *testing.T, b *tab) {
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer output.Close()
	demo := exec.Command(fleettest.Binary(t), "demo")
	demo.Env, demo.Stdout, demo.Stderr = []string{"TMPDIR=" + t.TempDir()}, output, output
	must(t, demo.Start())
	t.Cleanup(func() {
		must(t, demo.Process.Signal(syscall.SIGINT))
		must(t, demo.Wait())
	})
	var link string
	fleettest.Await(t, func() error {
		text, _ := os.ReadFile(output.Name())
		if link = regexp.MustCompile(`http://\S+/ui/\S+`).FindString(string(text)); link == "" {
			return fmt.Errorf("the demo has printed no link: %s", text)
		}
		return nil
	})

	b.open(link)
	b.see(".demo", "SIMULATED")
	b.see(".findings", "All is well")
	if address := evaluate[string](b, "location.href"); regexp.MustCompile("token").MatchString(address) {
		t.Errorf("the token stays in the address: %s", address)
	}

	for range *pose / time.Minute {
		time.Sleep(35 * time.Second)
		b.click(".demo", "Throttle")
		time.Sleep(25 * time.Second)
	}
	b.click(".demo", "Throttle")
	b.see(".findings", "anthropic/main is cooling")
	b.see(".charts", `429s absorbed\s+[1-9]`)
	b.inspect("demo")
	for _, page := range append(pages(), "Teams", "Settings") {
		b.visit(page)
		b.inspectThemes(page)
	}

	b.visit("Spend")
	b.see("main", `(?s)Committed capacity.*reserved/gpt-5.5\s.*openai/gpt-5.5`)

	b.click(".demo", "Cut a stream")
	b.click(".demo", "See the cut stream")
	b.see("tbody", "OK")
	b.click("tbody", "")
	b.see(".timeline", `(?s)Unavailable.*OK`)
	b.inspect("cut-stream")

	b.visit("Overview")
	evaluate[bool](b, `Object.assign(document.querySelector('[aria-label="Demo keys"]'), {value: 'anthropic/overflow'}).dispatchEvent(new Event('change'))`)
	b.click(".demo", "Refuse")
	b.see(".findings", "anthropic/overflow is refused")
	b.click(".demo", "Accept")
	b.see(".demo", "Refuse")
	b.click(".findings", "Test again")
	b.see("#toasts", "anthropic/overflow works")
	b.closed()

	b.click(".demo", "Take down")
	b.visit("Overview")
	b.see(".findings", "anthropic is failing")
	b.visit("Requests")
	b.click("main", "Fell back")
	b.see("tbody", "fell back")
	b.click("tr:has(.tag)", "")
	b.see("main", "the client saw no error|fallback model answered")
	b.inspectThemes("request")
	b.click(".demo", "Bring back")

	// The node that is killed is the one that has been serving the page.
	b.visit("Cluster")
	b.until(`document.querySelector('.sidebar').textContent.includes('node a')`) // which a phone hides
	b.doubleClick(".demo", "Kill")
	b.see("[data-node=a]", "Down")
	b.inspect("cluster-down")
	b.visit("Overview")
	b.inspectThemes("trouble")
	b.visit("Cluster")
	b.see("[data-node=a]", "Down")
	b.click(".demo", "Revive")
	b.see("[data-node=a]", "Up")
	b.see(".demo", `[1-9][\d,]* answers, 0 errors`)
	text, err := os.ReadFile(output.Name())
	must(t, err)
	if told := regexp.MustCompile(`Node \w is \w+`).FindAllString(string(text), -1); fmt.Sprint(told) != "[Node a is killed Node a is back]" {
		t.Errorf("a double-click on Kill and a click on Revive did this: %q", told)
	}
}
