package responses

import (
	"slices"
	"strconv"
	"time"

	"github.com/spillway-gateway/spillway/providers/internal/openai"
	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/sse"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

type encoder struct {
	agent    string
	settings rawjson.Value // of the request, that the response repeats; may be nil
	sequence int
	index    int    // of the open item
	address  []byte // the fields that say which item, and which part of it, an event is about
	hasText  bool   // the open item's one part has been added
}

// NewEncoder implements protocol.Client.
func (Protocol) NewEncoder(r *protocol.Request) protocol.Encoder { return &encoder{agent: r.Agent} }

type reply struct {
	ID         string        `json:"id"`
	Object     string        `json:"object"`
	CreatedAt  int64         `json:"created_at"`
	Status     string        `json:"status"`
	Model      string        `json:"model"`
	Store      bool          `json:"store"`
	Error      *failure      `json:"error"`
	Incomplete *incomplete   `json:"incomplete_details"`
	Output     []item        `json:"output"`
	Usage      rawjson.Value `json:"usage"`
	EndTurn    *bool         `json:"end_turn,omitzero"`

	CompletedAt *int64        `json:"completed_at"`
	ServiceTier string        `json:"service_tier"`
	Settings    rawjson.Value `json:",embed"` //nolint:staticcheck // It does not know this tag yet.
}

// opening returns the response as it stands before any output.
func (enc *encoder) opening(r *turn.Reply) *reply {
	return &reply{
		ID: "resp_" + r.ID, Object: "response", CreatedAt: r.Created, Status: "in_progress", Model: r.Model,
		ServiceTier: "default", Settings: enc.settings,
	}
}

// A family is how one kind of item is named, and how its text is streamed.
type family struct {
	idPrefix   string
	partEvents string // "" if the text is not inside a part
	textEvents string // "" if the text is not streamed
	textField  string
	indexField string
}

func familyOf(p *turn.Part) family {
	switch {
	case p.Kind == turn.Text:
		return family{"msg_", "response.content_part", "response.output_text", "text", "content_index"}
	case p.Kind == turn.Reasoning:
		return family{"rs_", "response.reasoning_summary_part", "response.reasoning_summary_text", "text", "summary_index"}
	case p.Tool.Kind == turn.Freeform:
		return family{idPrefix: "ctc_", textEvents: "response.custom_tool_call_input", textField: "input"}
	case p.Tool.Kind == turn.ToolSearch:
		return family{idPrefix: "tsc_"}
	}
	return family{idPrefix: "fc_", textEvents: "response.function_call_arguments", textField: "arguments"}
}

func (enc *encoder) Event(out []byte, r *turn.Reply, e turn.Event) []byte {
	switch e.Step {
	case turn.Begin:
		opening := enc.opening(r)
		out = sse.EndTyped(field(enc.begin(out, "response.created"), "response", opening))
		return sse.EndTyped(field(enc.begin(out, "response.in_progress"), "response", opening))
	case turn.Open:
		return enc.open(out, r, e.Part)
	case turn.Delta:
		return enc.delta(out, e)
	case turn.Close:
		return enc.close(out, r, e.Part)
	default:
		whole := enc.reply(r)
		return sse.EndTyped(field(enc.begin(out, "response."+whole.Status), "response", whole))
	}
}

func (enc *encoder) Whole(r *turn.Reply) []byte { return rawjson.Of(enc.reply(r)) }

func (enc *encoder) open(out []byte, r *turn.Reply, p *turn.Part) []byte {
	added := encodeItem(r, enc.index, &turn.Part{Kind: p.Kind, ID: p.ID, Tool: p.Tool, Phase: p.Phase}, false)
	enc.address = field(field(enc.address[:0], "item_id", added.ID), "output_index", enc.index)
	if f := familyOf(p); f.indexField != "" {
		enc.address = field(enc.address, f.indexField, 0)
	}
	return sse.EndTyped(field(field(enc.begin(out, "response.output_item.added"), "output_index", enc.index), "item", &added))
}

func (enc *encoder) delta(out []byte, e turn.Event) []byte {
	f := familyOf(e.Part)
	if f.textEvents == "" {
		return out
	}
	if !enc.hasText && f.partEvents != "" {
		out = sse.EndTyped(field(enc.about(out, f.partEvents+".added"), "part", encodeText(&turn.Part{Kind: e.Part.Kind})))
	}
	enc.hasText = true
	return sse.EndTyped(rawjson.AppendString(append(enc.about(out, f.textEvents+".delta"), `,"delta":`...), e.Text))
}

func (enc *encoder) close(out []byte, r *turn.Reply, p *turn.Part) []byte {
	if f := familyOf(p); enc.hasText {
		out = field(enc.about(out, f.textEvents+".done"), f.textField, p.Text)
		if f.textField == "arguments" {
			out = field(out, "name", p.Tool.Name)
		}
		out = sse.EndTyped(out)
		if f.partEvents != "" {
			out = sse.EndTyped(field(enc.about(out, f.partEvents+".done"), "part", encodeText(p)))
		}
	}
	done := encodeItem(r, enc.index, p, true)
	out = sse.EndTyped(field(field(enc.begin(out, "response.output_item.done"), "output_index", enc.index), "item", &done))
	enc.index++
	enc.hasText = false
	return out
}

// begin opens an event's object, which the caller goes on with and ends.
func (enc *encoder) begin(out []byte, name string) []byte {
	out = append(sse.BeginTyped(out, name), `,"sequence_number":`...)
	enc.sequence++
	return strconv.AppendInt(out, int64(enc.sequence-1), 10)
}

// about is begin for an event about the open item.
func (enc *encoder) about(out []byte, name string) []byte {
	return append(enc.begin(out, name), enc.address...)
}

func field[T any](out []byte, name string, value T) []byte {
	return rawjson.Append(append(append(append(out, `,"`...), name...), `":`...), value)
}

func (enc *encoder) reply(r *turn.Reply) *reply {
	out := enc.opening(r)
	out.Status = "completed"
	out.Usage = openai.AppendUsage(nil, r.Usage, "input", "output")
	if slices.Contains([]string{"flex", "scale", "priority", "fast"}, r.Usage.ServiceTier) { // Other labs' tiers have no name here.
		out.ServiceTier = r.Usage.ServiceTier
	}
	if r.Stop == turn.Paused {
		out.EndTurn = new(false) // At this, Codex asks the model to go on.
	}
	switch {
	case r.Stop == turn.Refusal && enc.agent == codex:
		out.Status = "failed"
		out.Error = refusedForCodex()
	case r.Stop == turn.Refusal:
		out.Status = "incomplete"
		out.Incomplete = &incomplete{"content_filter"}
	case r.Stop == turn.Length, r.Stop == turn.Paused && enc.agent != codex:
		out.Status = "incomplete"
		out.Incomplete = &incomplete{"max_output_tokens"}
	}
	if out.Status == "completed" {
		out.CompletedAt = new(time.Now().Unix())
	}
	for i := range r.Parts {
		out.Output = append(out.Output, encodeItem(r, i, &r.Parts[i], true))
	}
	return out
}

func encodeItem(r *turn.Reply, index int, p *turn.Part, done bool) item {
	out := item{ID: familyOf(p).idPrefix + r.ID + strconv.Itoa(index), Status: "in_progress"}
	texts := []part{}
	if done {
		out.Status = "completed"
	}
	if done && p.Text != "" {
		texts = append(texts, encodeText(p))
	}
	switch {
	case p.Kind == turn.Text:
		return item{ID: out.ID, Status: out.Status, Type: "message", Role: "assistant", Phase: p.Phase, Content: &content{List: texts}}
	case p.Kind == turn.Reasoning:
		out = item{ID: out.ID, Type: "reasoning", Summary: texts}
		if done {
			out.Encrypted = p.State.String()
		}
		return out
	case p.Tool.Kind == turn.ToolSearch:
		return item{ID: out.ID, Status: out.Status, Type: "tool_search_call", CallID: p.ID, Execution: "client", Arguments: turn.ArgumentsObject(p.Text)}
	case p.Tool.Kind == turn.Freeform:
		out.Type = "custom_tool_call"
		out.Input = rawjson.AppendString(nil, p.Text)
	default:
		out.Type = "function_call"
		out.Arguments = rawjson.AppendString(nil, p.Text)
	}
	out.CallID = p.ID
	out.Namespace = p.Tool.Namespace
	out.Name = p.Tool.Name
	return out
}

func encodeText(p *turn.Part) part {
	if p.Kind == turn.Reasoning {
		return part{Type: "summary_text", Text: &p.Text}
	}
	return encodePart(p, turn.Assistant)
}
