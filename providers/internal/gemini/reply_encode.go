package gemini

import (
	"bytes"

	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/sse"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// An encoder signs a reply where Gemini does: on a call, or else on the last part.
// Those are the signatures that Gemini CLI keeps.
type encoder struct {
	hidesThoughts bool
	bareValue     bool        // the text is an object, whose value is shown once it is whole
	reasoning     []turn.Part // that no signature holds yet
	parts         []part      // of the next chunk. Calls wait there, so that parallel ones are in one content
}

// NewEncoder implements protocol.Client.
func (Protocol) NewEncoder(r *protocol.Request) protocol.Encoder {
	return &encoder{hidesThoughts: r.HidesThoughts, bareValue: r.BareValue}
}

func (enc *encoder) Event(out []byte, r *turn.Reply, e turn.Event) []byte {
	switch p := e.Part; {
	case e.Step == turn.End:
		return appendEvent(out, enc.last(r))
	case e.Step == turn.Close:
		enc.close(p)
	case e.Step == turn.Delta && enc.show(p.Kind, e.Text):
		out = appendEvent(out, newChunk(r, enc.parts))
		enc.parts = enc.parts[:0]
	}
	return out
}

func (enc *encoder) Whole(r *turn.Reply) []byte {
	for i, p := range r.Parts {
		enc.show(p.Kind, p.Text)
		enc.close(&r.Parts[i])
	}
	return rawjson.Of(enc.last(r))
}

// show adds the part for some words, and reports whether the client is to read them.
func (enc *encoder) show(kind turn.Kind, text string) bool {
	shown := text != "" && (kind == turn.Text && !enc.bareValue || kind == turn.Reasoning && !enc.hidesThoughts)
	if shown {
		enc.parts = append(enc.parts, part{Text: text, Thought: kind == turn.Reasoning})
	}
	return shown
}

func (enc *encoder) close(p *turn.Part) {
	switch p.Kind {
	case turn.Text:
		if enc.bareValue && p.Text != "" {
			enc.parts = append(enc.parts, part{Text: bareValue(p.Text)})
		}
	case turn.Reasoning:
		enc.reasoning = append(enc.reasoning, *p)
	case turn.Call:
		call := &functionCall{p.ID, p.Tool.Name, turn.ArgumentsObject(p.Text)}
		enc.parts = append(enc.parts, part{Call: call, Signature: sign(enc.reasoning...)})
		enc.reasoning = nil
	default:
	}
}

var finishReasons = [...]string{
	turn.EndTurn: "STOP", turn.ToolUse: "STOP", turn.StopSequence: "STOP",
	turn.Length: "MAX_TOKENS", turn.Paused: "MAX_TOKENS", turn.Refusal: "SAFETY",
}

// last returns the chunk that has the finish reason and the usage.
func (enc *encoder) last(r *turn.Reply) *chunk {
	if len(enc.parts) == 0 {
		enc.parts = append(enc.parts, part{Extra: rawjson.Value(`{"text":""}`)})
	}
	if last := &enc.parts[len(enc.parts)-1]; last.Call == nil {
		last.Signature = sign(enc.reasoning...)
	}
	c, u := newChunk(r, enc.parts), r.Usage
	c.Candidates[0].Finish = finishReasons[r.Stop]
	thoughts := min(u.Reasoning, u.Output)
	c.Usage = usage{Prompt: u.Prompt(), Cached: u.CacheRead, Candidates: u.Output - thoughts, Thoughts: thoughts, Total: u.Prompt() + u.Output}
	return c
}

// A chunk is a reply as the gateway writes it, or a piece of one.
type chunk struct {
	Candidates [1]struct {
		Content content `json:"content"`
		Finish  string  `json:"finishReason,omitzero"`
		Index   int     `json:"index"`
	} `json:"candidates"`
	Usage usage  `json:"usageMetadata,omitzero"`
	Model string `json:"modelVersion,omitzero"`
	ID    string `json:"responseId,omitzero"`
}

type usage struct {
	Prompt     int64 `json:"promptTokenCount"`
	Cached     int64 `json:"cachedContentTokenCount,omitzero"`
	Candidates int64 `json:"candidatesTokenCount"`
	Thoughts   int64 `json:"thoughtsTokenCount,omitzero"`
	Total      int64 `json:"totalTokenCount"`
}

func appendEvent(out []byte, c *chunk) []byte { return sse.Append(out, "", oneLine(rawjson.Of(c))) }

// lineBreaks are what the SDKs for JavaScript and Python end a line at, each with what
// stands for it in JSON. An event that holds one never ends for them.
var lineBreaks = [...]struct{ raw, escaped []byte }{
	{[]byte("\n"), nil}, {[]byte("\u0085"), []byte(`\u0085`)}, {[]byte("\u2028"), []byte(`\u2028`)}, {[]byte("\u2029"), []byte(`\u2029`)},
}

func oneLine(data []byte) []byte {
	for _, b := range lineBreaks {
		if bytes.Contains(data, b.raw) {
			data = bytes.ReplaceAll(data, b.raw, b.escaped)
		}
	}
	return data
}

func newChunk(r *turn.Reply, parts []part) *chunk {
	c := &chunk{Model: r.Model, ID: r.ID}
	c.Candidates[0].Content = content{Role: modelRole, Parts: parts}
	return c
}
