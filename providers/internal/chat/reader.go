package chat

import (
	"cmp"
	"fmt"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/openai"
	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/sse"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

type reader struct {
	*protocol.Reading
	tracker callTracker
	calls   []*turn.Block
	tags    thinkTags
	details details
	chunks  rawjson.Events[upstreamReply]
	mender  mender
	id      string
	stops   int64 // of the choices
}

// NewReader implements protocol.Upstream.
func (Protocol) NewReader(r *protocol.Reading) protocol.Reader {
	return &reader{Reading: r, mender: mender{ids: r.Taken}, chunks: rawjson.Events[upstreamReply]{
		Names: []string{"content", "reasoning_content", "reasoning", "arguments"}, Texts: (*upstreamReply).texts,
	}}
}

type upstreamReply struct {
	protocol.Head
	ID      string `json:"id"`
	Tier    string `json:"service_tier"`
	Choices []struct {
		Index   int           `json:"index"`
		Delta   *message      `json:"delta"`
		Message *message      `json:"message"`
		Finish  string        `json:"finish_reason"`
		Usage   rawjson.Value `json:"usage"` // Moonshot
		Error   rawjson.Value `json:"error"`
	} `json:"choices"`
	Usage rawjson.Value `json:"usage"`
	Groq  struct {
		Usage rawjson.Value `json:"usage"`
		Error rawjson.Value `json:"error"`
	} `json:"x_groq"`
}

func (r *upstreamReply) texts() []*string {
	if len(r.Choices) == 0 || r.Choices[0].Delta == nil {
		return nil
	}
	m := r.Choices[0].Delta
	texts := []*string{&m.ReasoningContent, &m.Reasoning}
	if m.Content != nil {
		texts = append(texts, &m.Content.Text)
	}
	for _, call := range m.ToolCalls {
		if call.Function != nil {
			texts = append(texts, (*string)(&call.Function.Arguments))
		}
	}
	return texts
}

func (d *reader) Event(e sse.Event) (sse.Event, error) {
	if string(e.Data) == sse.Done {
		d.Done = true
		d.flush()
		return sse.Event{}, nil
	}
	in, err := d.chunks.Decode(e.Data)
	hasMessage := len(in.Choices) > 0 && in.Choices[0].Delta == nil && in.Choices[0].Message != nil
	if hasMessage && in.Object != "chat.completion.chunk" && !d.Begun {
		return e, protocol.ErrWhole
	}
	if fault := d.read(in, e.Data, false); fault != nil {
		return e, fault
	}
	// The usage chunk comes last, so a text before it is whole. The gateway asks for it whether or not the client did.
	onlyUsage := len(in.Choices) == 0 && rawjson.Filled(in.Usage)
	if onlyUsage && d.Produced > 0 && d.calls == nil && d.Request.Choices <= 1 {
		d.flush()
		d.Stopped = true
	}
	if !d.Discard || onlyUsage && !d.Request.WantsUsage || protocol.KeepAlive(in.Type) {
		return sse.Event{}, err
	}
	return sse.Event{Data: d.mender.mend(e.Data)}, err
}

func (d *reader) Whole(body []byte) ([]byte, error) {
	var in upstreamReply
	err := rawjson.UnmarshalReply(body, &in)
	switch fault, embeds := d.read(&in, body, true), d.Request.Operation == protocol.Embed; {
	case fault != nil:
		return nil, fault
	case embeds && rawjson.ParseObject(body).Get("data") == nil:
		return nil, protocol.Lacking("data")
	case !embeds && len(in.Choices) == 0:
		return nil, protocol.Lacking("choices")
	case !embeds && d.Discard:
		body = d.mender.mend(body)
	}
	d.Stopped = true
	return body, err
}

// End adds a finish reason too, since some clients take a stream without one for a failure.
func (d *reader) End(out []byte) []byte {
	if d.stops == 0 {
		last := fmt.Appendf(nil, `{"id":%s,"object":"chat.completion.chunk","choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`, rawjson.Of(d.id))
		out = sse.Append(out, "", d.mender.mend(last))
	}
	return sse.Append(out, "", []byte(sse.Done))
}

// read returns an error only for a [protocol.Fault].
func (d *reader) read(in *upstreamReply, data []byte, whole bool) error {
	if in.Failed() || rawjson.Filled(in.Groq.Error) {
		return protocol.Fault(data)
	}
	d.id = cmp.Or(d.id, in.ID)
	d.Usage.ServiceTier = cmp.Or(in.Tier, d.Usage.ServiceTier)
	for i := range in.Choices {
		choice := &in.Choices[i]
		openai.ReadUsage(d.Reading, choice.Usage)
		switch m := cmp.Or(choice.Delta, choice.Message); {
		case m == nil:
		case choice.Index > 0 && d.Request.Choices > 1:
			d.Count(flatten(m.Content) + m.ReasoningContent)
		default:
			d.message(m, whole)
		}
		switch choice.Finish {
		case "error", "network_error", "insufficient_system_resource", "abort":
			if rawjson.Present(choice.Error) {
				return protocol.Fault(choice.Error)
			}
			return protocol.StoppedBy(choice.Finish)
		}
		if choice.Finish != "" || whole {
			d.finish(choice.Finish)
		}
	}
	openai.ReadUsage(d.Reading, in.Groq.Usage)
	openai.ReadUsage(d.Reading, in.Usage)
	return nil
}

func (d *reader) message(m *message, whole bool) {
	if m.ReasoningContent == "" {
		d.Reason(m.Reasoning, viaReasoning)
	}
	d.Reason(m.ReasoningContent, "")
	d.Begun = d.Begun || len(m.Details)+len(m.ToolCalls) > 0
	if !d.Discard {
		d.details.add(m.Details)
	}
	for _, other := range rawjson.ParseObject(m.Extra) {
		if (other.Name == "audio" || other.Name == "images") && rawjson.Filled(other.Value) {
			d.Skip(other.Name)
		}
	}

	if c := m.Content; c != nil {
		d.text(c.Text)
		for _, p := range c.List {
			d.Reason(flatten(p.Thinking), "")
			d.text(p.Text)
			if p.Thinking == nil && p.Type != "text" && p.Text == "" {
				d.Skip(p.Type)
			}
		}
	}
	if m.Refusal != "" {
		d.text(m.Refusal)
		d.Stop = turn.Refusal
	}
	for _, a := range m.Annotations {
		d.Source(a.Citation.URL, a.Citation.Title)
	}
	if m.FunctionCall != nil {
		d.call(&toolCall{Index: new(0), Function: m.FunctionCall})
	}
	for i := range m.ToolCalls {
		if whole {
			m.ToolCalls[i].Index = new(i)
		}
		d.call(&m.ToolCalls[i])
	}
}

func (d *reader) text(text string) {
	if text != "" {
		d.Begun = true
		d.details.seal(&d.Sequencer)
		d.tags.split(&d.Sequencer, text)
	}
}

func (d *reader) call(in *toolCall) {
	if in.ID == "" && (in.Function == nil || *in.Function == function{}) {
		return
	}
	call, begins := d.tracker.track(in)
	if begins {
		d.flush()
		if signature := in.Google.Google.Signature; signature != "" {
			d.Seal(envelope.Thought, signature)
		}
		d.calls = append(d.calls, d.Call("", ""))
	}
	b := d.calls[call.position]
	if !b.Opened() {
		b.ID = call.id
		b.Tool.Name = call.name
	}
	if in.Function != nil {
		d.Arguments(b, string(in.Function.Arguments))
	}
}

// flush ends the reasoning that is still held.
func (d *reader) flush() {
	d.tags.flush(&d.Sequencer)
	d.details.seal(&d.Sequencer)
}

func (d *reader) finish(reason string) {
	d.flush()
	switch reason {
	case "length", "model_length", "max_tokens", "model_context_window_exceeded":
		d.Stop = turn.Length
	case "content_filter", "sensitive":
		d.Stop = turn.Refusal
	case "pause_turn":
		d.Stop = turn.Paused
	case "", "stop", "tool_calls", "function_call", "end_turn", "stop_sequence", "eos":
	default:
		d.Skip("finish_reason:" + reason)
	}
	d.stops++
	d.Begun = true
	d.Stopped = d.stops >= d.Request.Choices
}
