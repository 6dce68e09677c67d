package responses

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/openai"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

const toolSearch = "tool_search"

// DecodeRequest implements protocol.Client.
func (Protocol) DecodeRequest(body []byte) (*turn.Request, error) {
	var in request
	if err := rawjson.Unmarshal(body, &in); err != nil {
		return nil, turn.Invalid("%v", err)
	}
	d := decoder{&turn.Request{
		MaxOutput: in.MaxOutputTokens, KeepsReasoning: slices.Contains(in.Include, includeReasoning),
		Thinking: turn.ThinkingAt(in.Reasoning.Effort), Format: openai.DecodeFormat(in.Text.Format.Type, in.Text.Format.Schema),
		Verbosity: in.Text.Verbosity, CacheKey: in.CacheKey, Serial: in.Parallel != nil && !*in.Parallel,
	}}
	d.Keep(in.Extra)
	for _, name := range heldFields {
		if d.Extra.Get(name) != nil {
			return nil, turn.Unsupported("%s names state that this model's provider does not hold; send the whole conversation in input instead", name)
		}
	}
	switch {
	case string(d.Extra.Get("background")) == "true":
		return nil, turn.Untranslatable("background")
	case in.Input.Text == "" && len(in.Input.List) == 0:
		return nil, turn.Invalid("input must be a text or hold at least one item")
	case in.Store != nil && *in.Store:
		d.Omitted.Add("store")
	}
	if slices.ContainsFunc(in.Include, func(name string) bool { return name != includeReasoning }) {
		d.Omitted.Add("include")
	}
	d.Skip("text", in.Text.Extra)
	d.Skip("reasoning", in.Reasoning.Extra)
	d.tools(in.Tools, "")
	var err error
	if d.Choice, err = openai.DecodeChoice(in.ToolChoice, chosenTool); err != nil {
		return nil, err
	}
	d.Add(turn.System, turn.TextPart(in.Instructions))
	if in.Input.Text != "" {
		d.Add(turn.User, turn.TextPart(in.Input.Text))
	}
	for i := range in.Input.List {
		if err := d.item(&in.Input.List[i]); err != nil {
			return nil, err
		}
	}
	return d.Request, nil
}

func chosenTool(o rawjson.Object) turn.ToolName {
	return toolName(o.Text("type"), o.Text("namespace"), o.Text("name"))
}

func toolName(toolType, namespace, name string) turn.ToolName {
	switch {
	case toolType == "function", toolType == "":
		return turn.ToolName{Namespace: namespace, Name: name}
	case toolType == "custom":
		return turn.ToolName{Kind: turn.Freeform, Namespace: namespace, Name: name}
	case toolType == toolSearch:
		return turn.ToolName{Kind: turn.ToolSearch, Name: toolSearch}
	case strings.HasPrefix(toolType, "web_search"):
		return turn.ToolName{Kind: turn.WebSearch, Name: "web_search"}
	}
	return turn.ToolName{Kind: turn.Hosted, Name: toolType}
}

type decoder struct{ *turn.Request }

// tools declares tools, deferred ones too, since no other lab could load them later.
func (d decoder) tools(tools []tool, namespace string) {
	for i := range tools {
		in := &tools[i]
		d.Skip("tools", in.Extra)
		if in.Type == "namespace" {
			// What is said of the namespace is said once, with its first tool.
			if len(in.Tools) > 0 && in.Description != "" {
				in.Tools[0].Description = in.Description + "\n\n" + in.Tools[0].Description
			}
			d.tools(in.Tools, in.Name)
			continue
		}
		t := turn.Tool{
			ToolName:    toolName(in.Type, namespace, in.Name),
			Description: turn.DescribeGrammar(in.Description, in.Format.Syntax, in.Format.Definition),
			Schema:      in.Parameters, Strict: in.Strict != nil && *in.Strict,
			Search: turn.Search{Allowed: in.Filters.Allowed, Location: in.Location},
		}
		if t.Kind == turn.ToolSearch && in.Execution != "client" && !rawjson.Present(in.Parameters) {
			t.Kind = turn.Hosted
		}
		d.Tools = append(d.Tools, t)
	}
}

func (d decoder) item(in *item) error {
	d.Skip("input", in.Extra)
	switch in.Type {
	case "", "message", "agent_message":
		return d.message(in)
	case "reasoning":
		text := paragraphs(in.Summary)
		if in.Content != nil && len(in.Content.List) > 0 {
			text = paragraphs(in.Content.List)
		}
		d.Add(turn.Assistant, turn.ReasoningPart(text, in.Encrypted, envelope.Encrypted))
	case "function_call":
		d.call(in, "function", rawjson.Loose(in.Arguments))
	case "custom_tool_call":
		d.call(in, "custom", rawjson.String(in.Input))
	case "function_call_output", "custom_tool_call_output":
		content, err := d.content(in.Output)
		d.Add(turn.User, turn.Part{Kind: turn.Result, ID: in.CallID, Content: content})
		return err
	case "tool_search_call":
		if in.Execution != "server" {
			d.call(in, toolSearch, rawjson.Loose(in.Arguments))
		}
	case "tool_search_output":
		d.searchOutput(in)
	case "additional_tools":
		d.tools(in.Tools, "")
	case "configuration_update":
		if in.Reasoning != nil && in.Reasoning.Effort != "" {
			d.Thinking = turn.ThinkingAt(in.Reasoning.Effort)
		}
	case "web_search_call", "file_search_call", "code_interpreter_call", "mcp_call", "mcp_list_tools":
		d.Omitted.Add(in.Type) // a record of what OpenAI did on its own servers
	default:
		return turn.Untranslatable("an input item of type " + in.Type)
	}
	return nil
}

func (d decoder) call(in *item, toolType, input string) {
	d.Add(turn.Assistant, turn.Part{Kind: turn.Call, ID: cmp.Or(in.CallID, in.ID), Tool: toolName(toolType, in.Namespace, in.Name), Text: input})
}

func (d decoder) message(in *item) error {
	role, ok := turn.RoleNamed(in.Role)
	switch {
	case in.Type == "agent_message":
		role = turn.User
	case in.Role == "" && in.ID != "":
		return turn.Untranslatable("a reference to a stored item")
	case !ok:
		return turn.Invalid("a message's role must be system, developer, user or assistant, not %q", in.Role)
	}
	parts, err := d.content(in.Content)
	for i := range parts {
		parts[i].Phase = in.Phase
	}
	d.Add(role, parts...)
	return err
}

// searchOutput declares the tools that a search found, and tells the model of them.
func (d decoder) searchOutput(in *item) {
	known := len(d.Tools)
	d.tools(in.Tools, "")
	if in.Execution == "server" {
		return
	}
	result := turn.Part{Kind: turn.Result, ID: in.CallID, Content: []turn.Part{turn.TextPart("No tools were found.")}}
	var names []string
	for i := known; i < len(d.Tools); i++ {
		t := &d.Tools[i]
		t.Found = true
		result.Loaded = append(result.Loaded, t.ToolName)
		names = append(names, t.Flat())
	}
	if names != nil {
		result.Content[0].Text = "These tools are loaded and can be called: " + strings.Join(names, ", ")
	}
	d.Add(turn.User, result)
}

func (d decoder) content(in *content) ([]turn.Part, error) {
	if in == nil {
		return nil, nil
	}
	if in.Text != "" {
		return []turn.Part{turn.TextPart(in.Text)}, nil
	}
	parts := make([]turn.Part, len(in.List))
	for i, p := range in.List {
		d.Skip("content", p.Extra)
		switch {
		case p.Text != nil && strings.HasSuffix(cmp.Or(p.Type, "text"), "text"), p.Type == "refusal":
			parts[i] = turn.TextPart(p.text())
		case p.Type == "encrypted_content" && !sealed(p.Encrypted):
			parts[i] = turn.TextPart(p.Encrypted)
		case p.Type == "input_image" && p.ImageURL != "":
			parts[i] = turn.Part{Kind: turn.Image, Media: turn.MediaAt(p.ImageURL)}
			if p.Detail == "low" || p.Detail == "high" {
				parts[i].Media.Detail = p.Detail
			}
		case p.Type == "input_file" && p.FileData != "":
			parts[i] = turn.FilePart(p.Filename, p.FileData)
		case p.Type == "input_file" && p.FileURL != "":
			parts[i] = turn.Part{Kind: turn.Document, Media: &turn.Media{Type: turn.PDF, URL: p.FileURL, Name: p.Filename}}
		default:
			return nil, turn.Untranslatable("this content part of type " + cmp.Or(p.Type, `""`))
		}
	}
	return parts, nil
}

func paragraphs(parts []part) string {
	texts := make([]string, len(parts))
	for i := range parts {
		texts[i] = parts[i].text()
	}
	return strings.Join(texts, "\n\n")
}
