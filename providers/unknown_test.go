package providers

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spillway-gateway/spillway/providers/internal/chat"
	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/scan"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// Targets that speak the client's protocol in full, under the client's name for the model or another.
var passingLabs = map[Protocol][]lab{
	Messages:  {"- messages coder", "anthropic - claude-opus-5-5", "anthropic - claude-sonnet-4-5", "amazon-bedrock - claude-sonnet-5"},
	Chat:      {"- chat coder", "openai chat gpt-4.1", "deepseek - deepseek-v4-pro", "moonshotai - kimi-k3", "openrouter - anthropic/claude-sonnet-5"},
	Responses: {"- responses coder", "openai - gpt-5.5", "openai - gpt-4.1"},
	Gemini:    {"- gemini coder", "google - gemini-4-carbon", "google - gemini-2.5-flash"},
}

// drawUnknown draws a value that may look like anything that the gateway does know.
func drawUnknown(t *rapid.T) any {
	return rapid.SampledFrom([]any{
		"text", 1.5, true, []any{}, obj{"type": "thinking", "signature": ""}, obj{"type": "text", "text": " "},
		[]any{obj{"type": "reasoning", "encrypted_content": "spw1_zzzzzzzz_e_x"}}, obj{"type": "tool_use", "id": "a.b", "cache_control": obj{}},
	}).Draw(t, "unknown")
}

// sprinkle adds unknown members to the objects of a request, and unknown blocks to
// its lists of content, items and tools. It returns the JSON of each.
func sprinkle(t *rapid.T, v any, added []string) []string {
	o, _ := v.(obj)
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if slices.Contains([]string{"input_schema", "parameters", "stream_options", "parametersJsonSchema", "args", "inlineData"}, name) || name == "input" && o["type"] != nil {
			continue // What is in these is the client's own data.
		}
		added = sprinkle(t, o[name], added)
		list, isList := o[name].([]any)
		for _, element := range list {
			added = sprinkle(t, element, added)
		}
		if isList && slices.Contains([]string{"content", "input", "tools", "system", "parts"}, name) && rapid.IntRange(0, 2).Draw(t, "block") == 0 {
			kind := rapid.SampledFrom([]string{"novel", "compaction_note", "novel_call", "novel_output", "thinking_aloud"}).Draw(t, "type")
			block := obj{"type": kind, "novel": len(added), rapid.SampledFrom([]string{"content", "text", "data", "signature", "encrypted_content"}).Draw(t, "member"): drawUnknown(t)}
			o[name] = slices.Insert(list, rapid.IntRange(0, len(list)).Draw(t, "place"), any(block))
			added = append(added, jsonOf(block))
		}
	}
	if o != nil && rapid.IntRange(0, 2).Draw(t, "field") == 0 {
		name := fmt.Sprint("novel_", len(added))
		o[name] = drawUnknown(t)
		added = append(added, fmt.Sprintf("%q:%s", name, jsonOf(o[name])))
	}
	return added
}

func TestUnknownPartsSurvivePassThrough(t *testing.T) {
	for _, client := range clientProtocols {
		t.Run(string(client), func(t *testing.T) {
			checkSeeded(t, func(t *rapid.T) {
				l, s := rapid.SampledFrom(passingLabs[client]).Draw(t, "lab"), drawStory(t, false)
				for i := range s {
					for j := range s[i].calls {
						s[i].calls[j].image = s[i].calls[j].image && client != Chat // which has no images in results
					}
				}
				request := parseTree(t, s.in(client, false))
				if rapid.Bool().Draw(t, "named") {
					request.v.(obj)["model"] = l.field(2)
				}
				added := sprinkle(t, request.v, nil)
				tr := l.ask(t, client, request.String(), canned(utterance{text: []string{"ok"}}.in(client, false))).succeeded(t)
				for _, part := range added {
					if !strings.Contains(tr.sent, part) {
						t.Fatalf("%s is gone (omitted: %s) from\n%s\nwhich was\n%s", part, tr.omitted, tr.sent, request)
					}
				}
			})
		})
	}
}

func TestTranslationNamesTheUnknown(t *testing.T) {
	for client, c := range map[Protocol]struct{ body, want string }{
		Messages:  {`{"model":"m","max_tokens":9,"a":1,"tools":[{"name":"t","b":1}],"messages":[{"role":"user","c":1,"content":[{"type":"text","text":"x","d":1}]}]}`, "tools.b, content.d, messages.c, a, header:anthropic-beta"},
		Chat:      {`{"model":"m","a":1,"tools":[{"function":{"name":"t"},"b":1}],"messages":[{"role":"user","c":1,"content":[{"type":"text","text":"x","d":1}]}]}`, "tools.b, content.d, messages.c, a"},
		Responses: {`{"model":"m","a":1,"tools":[{"name":"t","b":1}],"input":[{"role":"user","c":1,"content":[{"type":"input_text","text":"x","d":1}]}]}`, "tools.b, input.c, content.d, a"},
	} {
		reply := canned(`{"candidates":[{"content":{"parts":[{"text":"a"},{"executableCode":{"code":"1"}}]},"finishReason":"STOP"}]}`)
		if got, want := lab("- gemini m").ask(t, client, c.body, reply).succeeded(t).omitted, c.want+", reply.executableCode"; got != want {
			t.Errorf("%s: omitted %q, want %q", client, got, want)
		}
	}
}

func TestUnknownPartsOfAReplyPassThrough(t *testing.T) {
	for client, unknown := range map[Protocol]string{
		Messages:  "event: content_block_start\n" + `data: {"type":"content_block_start","index":7,"content_block":{"type":"novel","text":{"a":1},"data":[1]}}` + "\n\nevent: content_block_delta\n" + `data: {"type":"content_block_delta","index":7,"delta":{"type":"novel_delta","text":[1]}}`,
		Chat:      `data: {"choices":[{"index":0,"delta":{"content":7.5,"role":{},"novel":1}}]}`,
		Gemini:    `data: {"candidates":[{"content":{"parts":[{"novel":{"text":1}},{"text":7.5,"thought":{}}]}}],"novel":1}`,
		Responses: "event: response.novel.delta\n" + `data: {"type":"response.novel.delta","output_index":"a","delta":{"x":1}}`,
	} {
		first, rest, _ := strings.Cut(utterance{text: []string{"ok"}}.in(client, true), "\n\n")
		tr := lab("- "+client+" m").ask(t, client, story{{user: "Go."}}.in(client, true), canned(first+"\n\n"+unknown+"\n\n"+rest)).succeeded(t)
		if client == Gemini {
			tr.usage.Reasoning = 0 // Only its reply tells that part of the output.
		}
		if !strings.Contains(tr.received, unknown) || tr.usage != spokenUsage {
			t.Errorf("%s: with the usage %+v, the client got\n%s", client, tr.usage, tr.received)
		}
	}
}

// toy is a client protocol that names the model, and asks for a stream, in its path.
type toy struct{ chat.Protocol }

var toySpec = protocol.Spec{
	Name: "toy", Headers: "Toy-", Sign: "Toy-Version",
	Version: "/api", KeyHeader: "Toy-Pass", KeyParameter: "pass", KeepAlive: "event: tick\n\n",
	Routes: []protocol.Route{{Path: "/toys/{model}:stream", Stream: true}},
	Syntax: scan.Syntax{Fields: map[string]scan.Use{"say": scan.History}},
}

func (toy) Spec() *protocol.Spec { return &toySpec }

func (toy) Read(o *scan.Outline, _ *protocol.Request) error {
	return protocol.Check(o, protocol.Field{Name: "say", Kinds: `"`, Want: "a string", Required: true})
}

func (toy) DecodeRequest(body []byte) (*turn.Request, error) {
	r := new(turn.Request)
	r.Add(turn.User, turn.TextPart(rawjson.ParseObject(body).Text("say")))
	return r, nil
}

func TestAClientProtocolIsOneLineInTheTable(t *testing.T) {
	defer func(known []protocol.Upstream) { protocols = known }(protocols)
	protocols = append(slices.Clip(protocols), toy{})

	route, ok := FindRoute("/toys/lab/m-1:stream")
	if !ok || route.Protocol != "toy" || ProtocolAt("/models", http.Header{"Toy-Version": {"1"}}) != "toy" {
		t.Fatalf("the route is %+v", route)
	}
	if !slices.Contains(Conventions(), Convention{"/api", "Toy-Pass", "pass", "event: tick\n\n"}) {
		t.Errorf("the conventions are %q", Conventions())
	}
	for _, upstream := range []Protocol{Messages, Chat, Responses, Gemini} {
		r, f := route.Parse(http.Header{"Toy-Pass": {"sw_key"}}, []byte(`{"say":"Hello there"}`))
		if f != nil || r.Model() != "lab/m-1" || !r.Stream() || r.Gist().Words != "Hello there" {
			t.Fatalf("the request is %+v, %v", r, f)
		}
		if len(r.header) > 0 {
			t.Errorf("the client's key may go to a provider, in %v", r.header)
		}
		p, err := New(Config{Protocol: upstream, BaseURL: "http://127.0.0.1:1"})
		if err != nil {
			t.Fatal(err)
		}
		var sent string
		reply, f := p.Through(inMemory{handler: canned(utterance{text: []string{"ok"}}.in(upstream, true)), sent: &sent}).Send(t.Context(), r, Attempt{Model: Model{ID: "m"}})
		if f != nil {
			t.Fatal(f)
		}
		w := httptest.NewRecorder()
		responder := NewResponder(w, r, ResponderConfig{})
		_, f = responder.Deliver(reply, nil)
		if responder.Close(); f != nil || !strings.Contains(sent, "Hello there") || listen(t, Chat, w.Body.String()).text != "ok" {
			t.Errorf("%s was sent %s, and the client %s: %v", upstream, sent, w.Body, f)
		}
	}
}

// A route is found without its version, so no two protocols may share a path.
func TestEveryRouteLeadsToItsOwnProtocol(t *testing.T) {
	for _, want := range Routes() {
		got, _ := FindRoute(strings.Replace(want.Path, "{model}", "m", 1))
		if got.Protocol != want.Protocol || got.Path != want.Path {
			t.Errorf("%s of %s leads to %s of %s", want.Path, want.Protocol, got.Path, got.Protocol)
		}
	}
}
