//go:build browser && linux

package browser

import "testing"

// A node that gossips and yet does not answer is so for seconds at most, so the
// page is told of one in every report.
func TestANodeThatDoesNotAnswerIsNamedAndNotAllIsWell(t *testing.T) {
	onOwnNodes(t, func(t *testing.T, b *tab) {
		_, f := startWithOpenAI(t, "")
		wantAnswer(t, f.Node(0), "gpt-4.1")
		b.enter(f.Node(0), f.AdminToken, "overview")
		b.see(".findings", "All is well")
		evaluate[bool](b, `(fetch => (window.fetch = async (url, options) => {
			const reply = await fetch(url, options);
			return url.includes('/usage') ? Response.json({...await reply.json(), unanswered: ['b']}) : reply;
		}, true))(window.fetch)`)
		b.see(".findings", "No answer from node b")
		b.absent(".findings", "All is well|No client has seen an error")
		for _, page := range []string{"spend", "clients", "teams"} {
			b.goTo(page)
			b.see("main .notice", "No answer from node b")
		}
	})
}
