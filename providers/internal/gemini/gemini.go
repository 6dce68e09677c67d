// Package gemini is the home of Google's generateContent protocol, and of the
// routes beside it that count tokens, embed text and list models.
package gemini

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/fit"
	"github.com/spillway-gateway/spillway/providers/internal/profile"
	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/scan"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// Protocol implements [protocol.Client].
type Protocol struct{}

const (
	keyHeader  = "X-Goog-Api-Key"
	embedOne   = "/models/{model}:embedContent"
	sayOK      = `{"contents":[{"role":"user","parts":[{"text":"Say OK."}]}]`
	namePrefix = "models/"
)

var spec = protocol.Spec{
	Name: profile.Gemini,
	Traits: fit.Traits{
		States: []envelope.Kind{envelope.Thought}, Samplers: []string{"temperature", "top_p", "top_k", "seed"},
		Audio: true, DocumentURLs: true, UserFirst: true, SearchAlone: true,
	},
	PageSize: "pageSize=1000&", PageAfter: "pageToken", CountField: "totalTokens", ModeField: "serviceTier",
	Optional: []string{"generationConfig.thinkingConfig", "generationConfig.seed", "generationConfig.topK"},

	Version: "/v1beta", KeyHeader: keyHeader, KeyParameter: "key",
	Routes: []protocol.Route{
		{Path: "/models/{model}:generateContent", Minimal: sayOK + `,"generationConfig":{"maxOutputTokens":16}}`},
		{Path: "/models/{model}:streamGenerateContent", Stream: true},
		{Path: "/models/{model}:countTokens", Operation: protocol.CountTokens, Minimal: sayOK + "}"},
		{Path: embedOne, Operation: protocol.Embed, Minimal: `{"content":{"parts":[{"text":"OK"}]}}`},
		{Path: "/models/{model}:batchEmbedContents", Operation: protocol.Embed},
	},
	Syntax: scan.Syntax{
		Fields: bothCases(map[string]scan.Use{
			"contents": scan.History, "content": scan.History, "requests": scan.History,
			"systemInstruction": scan.System, "tools": scan.Tools, "generationConfig": scan.Prose,
		}),
		Members: bothCases(map[string]scan.Use{
			"content": scan.Blocks, "parts": scan.Blocks, "functionResponse": scan.Blocks, "text": scan.Content,
			"functionCall": scan.Prose, "response": scan.Prose, "inlineData": scan.Payload, "fileData": scan.Payload,
			"thoughtSignature": scan.Encoded, "functionDeclarations": scan.Tools,
		}),
		Types:     bothCases(map[string]scan.Use{"inlineData": scan.Media, "fileData": scan.Media}),
		Assistant: modelRole,

		Settings: []string{"toolConfig", "tool_config"},
	},
	// Google's own X-Goog- headers stay behind: they choose a project, or mask the reply's usage.
	Sign: keyHeader, Headers: "X-Gemini-",
	KeepAlive: "\n\n", // A comment is fatal to the SDKs for Go and Python.
}

// Spec implements protocol.Upstream.
func (Protocol) Spec() *protocol.Spec { return &spec }

var versioned = regexp.MustCompile(`/v\d+(alpha|beta)?\d*$`)

// Base implements protocol.Upstream.
func (Protocol) Base(s protocol.Site) string {
	switch {
	case s.Profile.Cloud == profile.Vertex:
		return s.Path + "/publishers/google"
	case versioned.MatchString(s.Path):
		return s.Path
	}
	return s.Path + spec.Version
}

// Path implements protocol.Upstream.
func (Protocol) Path(op protocol.Operation, model string, stream bool, p *profile.Profile) string {
	path := "/models/" + url.PathEscape(strings.TrimPrefix(model, namePrefix))
	switch {
	case op == protocol.ListModels:
		return "/models"
	case op == protocol.CountTokens:
		return path + ":countTokens"
	case op == protocol.Embed && p.Cloud == profile.Vertex:
		return ""
	case op == protocol.Embed:
		return path + ":batchEmbedContents"
	case stream:
		return path + ":streamGenerateContent?alt=sse"
	}
	return path + ":generateContent"
}

// Dress implements protocol.Upstream.
func (Protocol) Dress(_, _ http.Header, _ *profile.Profile) string { return keyHeader }

// resource returns a model's name as a body has it.
func resource(model string) string { return namePrefix + strings.TrimPrefix(model, namePrefix) }

// Read implements protocol.Client. A request to count that comes wrapped is unwrapped.
func (Protocol) Read(o *scan.Outline, r *protocol.Request) error {
	if inner := get(o.Fields, countWrapper); r.Operation == protocol.CountTokens && inner.Kind() == '{' {
		unwrapped, err := scan.Request(bytes.Clone(inner), &spec.Syntax)
		if err != nil {
			return err
		}
		*o = *unwrapped
	}
	r.Model = cmp.Or(r.Model, strings.TrimPrefix(o.Fields.Text("model"), namePrefix))
	switch {
	case r.Route == embedOne:
		return protocol.Check(o, protocol.Field{Name: "content", Kinds: "{", Want: "an object with parts", Required: true})
	case r.Operation == protocol.Embed:
		return protocol.Check(o, protocol.Field{Name: "requests", Kinds: "[", Want: "an array of requests", Required: true})
	}

	config := configOf(o.Fields)
	thinking := rawjson.ParseObject(get(config, "thinkingConfig"))
	r.MaxOutput = count(config, "maxOutputTokens")
	r.Choices = count(config, "candidateCount")
	r.Budget = count(thinking, "thinkingBudget")
	r.Effort = effortOf(enumOf(get(thinking, "thinkingLevel")))
	r.BareValue = rawjson.String(get(config, "responseMimeType")) == enumType
	r.HidesThoughts = get(thinking, "includeThoughts").Kind() != 't'
	r.Mode = enumOf(get(o.Fields, "serviceTier")).word("service_tier_")

	contents := protocol.Field{Name: "contents", Kinds: "[", Want: "an array of messages", Required: true}
	if o.Get("contents").Kind() == '{' {
		contents.Kinds = "{"
	}
	if o.Get("generationConfig") != nil && o.Get("generation_config") != nil {
		return turn.Invalid("the request has both generationConfig and generation_config; send one")
	}
	return protocol.Check(o, contents,
		protocol.Field{Name: spelled(o.Fields, "generationConfig"), Kinds: "{", Want: "an object"},
		protocol.Field{Name: "tools", Kinds: "[{", Want: "an array"})
}

type listedModel struct {
	Name        string   `json:"name"`
	DisplayName string   `json:"displayName"`
	InputLimit  int      `json:"inputTokenLimit,omitzero"`
	OutputLimit int      `json:"outputTokenLimit,omitzero"`
	Methods     []string `json:"supportedGenerationMethods"`
}

// Model implements protocol.Lister.
func (Protocol) Model(m protocol.Listing) []byte {
	methods := []string{"generateContent", "countTokens"}
	if m.Embeds {
		methods = []string{"embedContent", "batchEmbedContents"}
	}
	return rawjson.Of(listedModel{namePrefix + m.Name, m.DisplayName, m.PromptLimit, m.MaxOutput, methods})
}

// Models implements protocol.Lister.
func (g Protocol) Models(all []protocol.Listing) []byte {
	models := make([]rawjson.Value, len(all))
	for i, m := range all {
		models[i] = g.Model(m)
	}
	return rawjson.Object{{Name: "models", Value: rawjson.Array(models)}}.Value()
}
