// Package responses is the home of OpenAI's Responses protocol.
package responses

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/fit"
	"github.com/spillway-gateway/spillway/providers/internal/openai"
	"github.com/spillway-gateway/spillway/providers/internal/profile"
	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/scan"
	"github.com/spillway-gateway/spillway/providers/internal/sse"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// Protocol implements [protocol.Client].
type Protocol struct{ openai.Common }

var spec = protocol.Spec{
	Name: profile.Responses,
	Traits: fit.Traits{
		States: []envelope.Kind{envelope.Encrypted}, Samplers: []string{"temperature", "top_p"},
		MediaResults: true, DocumentURLs: true, StrictFormats: true,
	},
	Route: "/responses", LooseBase: true, PageAfter: "after", CountField: "input_tokens", ModeField: "service_tier",
	Unasked:  []string{"reasoning.summary", "include", "prompt_cache_key", "input.phase"},
	Optional: []string{"reasoning.effort", "parallel_tool_calls", "text.verbosity", "top_p", "temperature"},

	CountMembers: `,"object":"response.input_tokens"`,
	Routes: []protocol.Route{
		{Path: "/responses", Minimal: `{"model":{model},"max_output_tokens":16,"store":false,"input":"Say OK."}`},
		{Path: "/responses/input_tokens", Operation: protocol.CountTokens, Minimal: `{"model":{model},"input":"Say OK."}`},
		{Path: "/responses/compact", Operation: protocol.Compact, Minimal: `{"model":{model},"input":"Say OK."}`},
	},
	Syntax: scan.Syntax{
		Fields: map[string]scan.Use{"input": scan.History, "instructions": scan.System, "tools": scan.Tools, "text": scan.Prose},
		Members: map[string]scan.Use{
			"content": scan.Content, "text": scan.Content, "output": scan.Content, "input": scan.Prose, "arguments": scan.Input,
			"image_url": scan.Payload, "file_data": scan.Payload, "input_audio": scan.Payload, "encrypted_content": scan.Opaque,
		},
		Types: map[string]scan.Use{
			"input_image": scan.Image, "input_file": scan.File, "input_audio": scan.File,
			"additional_tools": scan.Tools, "tool_search_output": scan.Tools, "reasoning": scan.Opaque, "compaction": scan.Needed,
			"agent_message": scan.Relayed,
		},

		Settings:  []string{"reasoning", "tool_choice", "text"},
		Lifetimes: []string{"prompt_cache_retention", "prompt_cache_options"},
	},
	Headers: "Openai-", KeepAlive: "event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n", // Codex ignores a comment.
}

// Spec implements protocol.Upstream.
func (Protocol) Spec() *protocol.Spec { return &spec }

// Path implements protocol.Upstream.
func (Protocol) Path(op protocol.Operation, _ string, _ bool, p *profile.Profile) string {
	if op == protocol.CountTokens && !p.CountsInput {
		return ""
	}
	return [...]string{
		protocol.Generate: "/responses", protocol.CountTokens: "/responses/input_tokens", protocol.Compact: "/responses/compact", protocol.ListModels: "/models",
	}[op]
}

// heldFields name a history or a prompt that the provider holds.
var heldFields = []string{"previous_response_id", "conversation", "prompt"}

// Read implements protocol.Client.
func (Protocol) Read(o *scan.Outline, r *protocol.Request) error {
	if err := openSummaries(o); err != nil {
		return err
	}
	r.MaxOutput = o.Int("max_output_tokens")
	r.Effort = o.Fields.Object("reasoning").Text("effort")
	r.Mode = o.Fields.Text("service_tier")
	if r.Operation == protocol.Generate {
		r.Detached = o.Get("background").Kind() == 't'
		r.Stored = o.Get("store").Kind() != 'f' || r.Detached
	}
	if err := readPrevious(o.Fields.Text("previous_response_id"), r); err != nil {
		return err
	}
	held := slices.ContainsFunc(heldFields, func(name string) bool { return rawjson.Present(o.Get(name)) })
	r.Continues = held || slices.ContainsFunc(o.States, func(s scan.State) bool { return s.Needed })
	return r.Read(o, protocol.Field{Name: "input", Kinds: `"[`, Want: "a string or an array of items", Required: !held},
		protocol.Field{Name: "previous_response_id", Kinds: `"`, Want: "a string"}, protocol.Number("max_output_tokens", false))
}

// A position is how far a client's stream has come, which an event that ends it must agree with.
type position struct {
	id   string // of the response
	next int64  // sequence number
}

// NewEnder implements protocol.Client.
func (Protocol) NewEnder() protocol.Ender { return new(position) }

func (at *position) Sent(events []byte) {
	if at.id == "" {
		_, data, _ := bytes.Cut(events, []byte("data: "))
		at.id = rawjson.ParseObject(data).Object("response").Text("id")
	}
	const name = `"sequence_number"`
	if i := bytes.LastIndex(events, []byte(name)); i >= 0 {
		digits := bytes.TrimLeft(events[i+len(name):], ": ")
		n, _ := rawjson.Number(digits[:max(bytes.IndexAny(digits, ",} \n"), 0)])
		at.next = int64(n) + 1
	}
}

// finalCodes are those of a failed response that Codex reports as they are. It retries a code that it does not know.
var finalCodes = []string{"invalid_prompt", "cyber_policy", "bio_policy", "misalignment_policy_violation"}

func (at *position) Fail(p protocol.Problem) []byte {
	switch {
	case p.Wait > 0: // Codex reads the first wait that the message names.
		p.Message = fmt.Sprintf("Please try again in %ds: %s", p.Wait, p.Message)
	case p.InRequest && !slices.Contains(finalCodes, p.Code), spentForCodex(p):
		p.Code = finalCodes[0]
		if p.OwnCode != "" {
			p.Message += " (" + p.OwnCode + ")"
		}
	}
	return sse.Append(nil, "response.failed", fmt.Appendf(nil,
		`{"type":"response.failed","sequence_number":%d,"response":{"id":%s,"object":"response","created_at":%d,"status":"failed","output":[],"error":%s}}`,
		at.next, rawjson.Of(cmp.Or(at.id, "resp_"+turn.NewID())), time.Now().Unix(), rawjson.Of(&failure{p.Code, p.Message})))
}

type failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Codex takes an incomplete response for a broken stream, and sends the request five more times.
const codex = "codex"

// spentForCodex reports whether Codex is being told that money has run out. It
// answers OpenAI's code for that with a fixed sentence about plans and billing.
func spentForCodex(p protocol.Problem) bool {
	return p.Agent == codex && p.Code == "insufficient_quota"
}

// ErrorBody implements protocol.Client. Codex takes a usage limit as final too,
// and beside that it shows the reply's X-Codex-Promo-Message.
func (r Protocol) ErrorBody(p protocol.Problem) (int, []byte) {
	if !spentForCodex(p) {
		return r.Common.ErrorBody(p)
	}
	return p.Status, fmt.Appendf(nil, `{"error":{"message":%s,"type":"usage_limit_reached","param":null,"code":%q}}`, rawjson.Of(p.Message), p.Code)
}

// refusedForCodex stands in for a response that a content filter left incomplete.
func refusedForCodex() *failure {
	return &failure{finalCodes[0], "the model's provider refused this content"}
}
