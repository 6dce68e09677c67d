package providers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway-gateway/spillway/providers/simulator"
)

func TestAnAnswerIsTakenInAnyFraming(t *testing.T) {
	u := utterance{reasoning: []string{"Hm."}, text: []string{"One", " two."}, calls: []spokenCall{{"call_1", "read", []string{`{"path":`, `"a"}`}}}}
	for _, upstream := range []Protocol{Messages, Chat, Responses, Gemini} {
		stream, whole := u.in(upstream, true), u.in(upstream, false)
		var lines []string
		for line := range strings.Lines(stream) {
			if data, ok := strings.CutPrefix(line, "data: {"); ok {
				lines = append(lines, "{"+data)
			}
		}
		var indented bytes.Buffer
		_ = json.Indent(&indented, []byte(whole), "", "  ") // It is valid.
		framings := map[string]string{
			"a stream": stream, "whole": whole, "indented": indented.String(), "whole, after a byte order mark": "\ufeff" + whole,
			"whole, as an event": "data: " + whole + "\n\ndata: [DONE]\n\n", "no blank lines": strings.ReplaceAll(stream, "\n\n", "\n"), "JSON lines": strings.Join(lines, ""),
		}
		if upstream == Gemini {
			framings["an array"] = "[" + strings.Join(lines, ",") + "]"
		}
		for name, reply := range framings {
			for _, client := range clientProtocols {
				for _, streamed := range []bool{true, false} {
					tr := lab("- "+upstream+" m").ask(t, client, story{{user: "Go."}}.in(client, streamed), canned(reply))
					if tr.failure != nil || strings.HasPrefix(tr.received, "{") == streamed {
						t.Fatalf("%s as %s, to %s: %v\n%s", upstream, name, client, tr.failure, tr.received)
					}
					if h := listen(t, client, tr.received); h.text != "One two." || len(h.calls) != 1 || h.stop != "calls" || h.usage != spokenUsage {
						t.Errorf("%s as %s, to %s: heard %+v", upstream, name, client, h)
					}
				}
			}
		}
	}
}

func TestItemsAreKnownByTheirPlace(t *testing.T) {
	u := utterance{reasoning: []string{"a", "b"}, text: []string{"c", "d"}, calls: []spokenCall{{"c1", "read", []string{`{"n":`, `1}`}}, {"c2", "read", []string{`{"n":2}`}}}}
	n := 0
	stream := regexp.MustCompile(`item_\d`).ReplaceAllStringFunc(u.in(Responses, true), func(string) string { n++; return fmt.Sprint("opaque", n) })
	h := listen(t, Chat, lab("- responses m").ask(t, Chat, story{{user: "Go."}}.in(Chat, true), canned(stream)).succeeded(t).received)
	if h.reasoning != "ab" || h.text != "cd" || len(h.calls) != 2 || h.calls[0].input != `{"n":1}` || h.calls[1].input != `{"n":2}` {
		t.Errorf("heard %+v", h)
	}
}

func TestAReplyEndsAtAStopSequenceThatItsProviderLacks(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		letters := func(label string, least, most int) string {
			return rapid.StringOfN(rapid.RuneFrom([]rune("aab世")), least, most, -1).Draw(t, label)
		}
		text, stop, streamed := "x"+letters("text", 0, 12), letters("stop", 1, 3), rapid.Bool().Draw(t, "stream")
		u := utterance{text: drawFragments(t, text), calls: []spokenCall{{"c1", "read", nil}}}
		request := parseTree(t, story{{user: "Go."}}.in(Messages, streamed))
		request.v.(obj)["stop_sequences"] = []string{stop}
		tr := lab("openai - gpt-5.5").ask(t, Messages, request.String(), canned(u.in(Responses, streamed))).succeeded(t)
		want, _, stopped := strings.Cut(text, stop)
		h := listen(t, Messages, tr.received)
		if h.text != want || (len(h.calls) == 0) != stopped || strings.Contains(tr.received, `"stop_reason":"stop_sequence"`) != stopped || tr.usage != spokenUsage {
			t.Fatalf("%q with the stop %q came as %s", u.text, stop, tr.received)
		}
	})
}

func TestAPausedTurnIsNotAFinishedOne(t *testing.T) {
	sim := simulator.New(simulator.Config{Provider: simulator.Anthropic, Script: simulator.Script{Pause: true, Bill: simulator.Bill{Searches: 2}}})
	for client, c := range map[Protocol]struct{ body, want string }{
		Messages:  {`"max_tokens":99,"tools":[{"type":"web_search_20250305","name":"web_search"}],"messages":[{"role":"user","content":"a"}]`, `"stop_reason":"pause_turn"`},
		Chat:      {`"web_search_options":{},"messages":[{"role":"user","content":"a"}]`, `"finish_reason":"length"`},
		Responses: {`"tools":[{"type":"web_search"}],"input":"a"`, `"status":"incomplete"`},
	} {
		for _, streamed := range []bool{true, false} {
			tr := lab("anthropic - claude-sonnet-5").ask(t, client, fmt.Sprintf(`{"model":"m","stream":%t,%s}`, streamed, c.body), sim).succeeded(t)
			if !strings.Contains(tr.received, c.want) || tr.usage.Extras.ToolCalls["web_search"] != 2 {
				t.Errorf("%s got %s", client, tr.received)
			}
		}
	}
}

func TestAStreamMayLackAFormality(t *testing.T) {
	u := utterance{text: []string{"All", " done."}}
	without := func(stream, word string) string {
		return strings.Join(slices.DeleteFunc(strings.SplitAfter(stream, "\n\n"), func(e string) bool { return strings.Contains(e, word) }), "")
	}
	for l, reply := range map[lab]string{
		"- chat m":      without(without(u.in(Chat, true), "finish_reason"), "[DONE]"),
		"- responses m": without(u.in(Responses, true), "response.completed") + "data: [DONE]\n\n",
	} {
		if h := listen(t, Chat, l.ask(t, Chat, story{{user: "Go."}}.in(Chat, true), canned(reply)).succeeded(t).received); h.text != "All done." || h.stop != "end" {
			t.Errorf("from %s, heard %+v", l, h)
		}
	}
	if tr := lab("- gemini m").ask(t, Chat, story{{user: "Go."}}.in(Chat, false), canned("{}")); tr.failure == nil {
		t.Errorf("an empty object became %s", tr.received)
	}
}
