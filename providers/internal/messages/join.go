package messages

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/splice"
	"github.com/spillway-gateway/spillway/providers/internal/sse"
)

// A joiner makes the blocks of a later attempt go on in the first one's message.
type joiner struct {
	agent    string
	open     []int // the indexes of the blocks that have not stopped
	unsigned []int // and of the thinking blocks that have no signature
	next     int   // index
	offset   int   // of the attempt's indexes

	// told is the usage that opened the client's stream, and usage is the attempt's.
	told, usage rawjson.Object
}

// Joinable implements protocol.Client. Structured output is not.
func (Protocol) Joinable(fields rawjson.Object) bool {
	return !rawjson.Present(fields.Object("output_config").Get("format")) && !rawjson.Present(fields.Get("output_format"))
}

// NewJoiner implements protocol.Client.
func (Protocol) NewJoiner(r *protocol.Request) splice.Joiner { return &joiner{agent: r.Agent} }

// DropAbandoned implements protocol.Client.
func (Protocol) DropAbandoned(fields *rawjson.Object) bool {
	return fields.Edit("messages", func(m *rawjson.Object) bool {
		if m.Text("role") != "assistant" || !splice.Cut(m, "content") {
			return false
		}
		return rawjson.Filled(m.Get("content")) || rawjson.Remove(m)
	})
}

func (*joiner) Role(e sse.Event) splice.Role {
	event := rawjson.ParseObject(e.Data)
	switch string(e.Name) {
	case "message_start":
		if rawjson.Filled(event.Object("message").Get("content")) {
			return splice.Commits
		}
		return splice.Opens
	case "content_block_start":
		block := event.Object("content_block")
		if !slices.Contains([]string{"text", "thinking", "redacted_thinking"}, block.Text("type")) {
			return splice.Commits
		}
		if hasWords(block) {
			return splice.Shows
		}
		return splice.Opens
	case "content_block_delta":
		if hasWords(event.Object("delta")) {
			return splice.Shows
		}
	case "message_delta", "message_stop":
		return splice.Commits
	}
	return splice.Follows
}

func hasWords(o rawjson.Object) bool {
	return rawjson.Filled(o.Get("text")) || rawjson.Filled(o.Get("thinking"))
}

func (*joiner) TextFields() []string { return []string{"text", "thinking"} }

func (j *joiner) Sent(e sse.Event) {
	// A search is quickest from a rare byte, so this one leaves out the start of "signature".
	if string(e.Name) == "content_block_delta" && !bytes.Contains(e.Data, []byte(`gnature"`)) {
		return
	}
	event := rawjson.ParseObject(e.Data)
	index := event.Int("index")
	isIndex := func(i int) bool { return i == index }
	switch string(e.Name) {
	case "message_start":
		j.told = openingUsage(event)
	case "content_block_start":
		j.open = append(j.open, index)
		j.next = max(j.next, index+1)
		if block := event.Object("content_block"); block.Text("type") == "thinking" && block.Text("signature") == "" {
			j.unsigned = append(j.unsigned, index)
		}
	case "content_block_delta":
		if rawjson.Filled(event.Object("delta").Get("signature")) {
			j.unsigned = slices.DeleteFunc(j.unsigned, isIndex)
		}
	case "content_block_stop":
		j.open = slices.DeleteFunc(j.open, isIndex)
	}
}

func openingUsage(start rawjson.Object) rawjson.Object {
	return rawjson.ParseObject(start.Object("message").Get("usage").Clone())
}

func (j *joiner) Break(out []byte) []byte {
	for _, index := range j.open {
		enc := encoder{index: index}
		if slices.Contains(j.unsigned, index) {
			out = enc.delta(out, "signature_delta", "signature", splice.State())
		}
		out = sse.EndTyped(enc.begin(out, "content_block_stop"))
	}
	j.open = nil
	j.unsigned = nil

	enc := encoder{index: j.next}
	out = sse.EndTyped(append(enc.begin(out, "content_block_start"), `,"content_block":{"type":"text","text":""}`...))
	out = enc.delta(out, "text_delta", "text", splice.Notice)
	j.next++
	j.offset = j.next
	return sse.EndTyped(enc.begin(out, "content_block_stop"))
}

func (j *joiner) Continue(out []byte, e sse.Event) []byte {
	event := rawjson.ParseObject(e.Data)
	switch {
	case string(e.Name) == "message_start":
		j.usage = openingUsage(event)
		return j.unfold(out, event.Object("message"))
	case string(e.Name) == "message_delta":
		event.Set("usage", j.restate(event.Object("usage")))
	case event.Get("index") != nil:
		event.Set("index", rawjson.Of(event.Int("index")+j.offset))
	default:
		return sse.Append(out, e.Name, e.Data)
	}
	return sse.Append(out, e.Name, event.Value())
}

// unfold appends the events for what an opening message holds already. That is
// nothing, unless the provider had the whole reply before the stream began.
func (j *joiner) unfold(out []byte, message rawjson.Object) []byte {
	for i, block := range message.Array("content") {
		out = sse.Append(out, "content_block_start", fmt.Appendf(nil, `{"type":"content_block_start","index":%d,"content_block":%s}`, j.offset+i, []byte(block)))
		out = sse.Append(out, "content_block_stop", fmt.Appendf(nil, `{"type":"content_block_stop","index":%d}`, j.offset+i))
	}
	if reason := message.Text("stop_reason"); reason != "" {
		delta := rawjson.Of(ending{StopReason: &reason})
		out = sse.Append(out, "message_delta", fmt.Appendf(nil, `{"type":"message_delta","delta":%s,"usage":%s}`, []byte(delta), []byte(j.restate(nil))))
	}
	return out
}

// promptCounts are the members of usage that add up to the prompt's size.
var promptCounts = []string{"input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"}

// restate returns the attempt's usage in full, since a client keeps any count of the
// opening that the ending does not replace.
func (j *joiner) restate(ending rawjson.Object) rawjson.Value {
	for _, m := range ending {
		// Servers that do not restate the prompt write zeros for it.
		if rawjson.Present(m.Value) && (ending.Int("input_tokens") > 0 || !slices.Contains(promptCounts, m.Name) || string(m.Value) != "0") {
			j.usage.Set(m.Name, m.Value.Clone())
		}
	}
	usage := slices.Clone(j.usage)
	largest := slices.MaxFunc(promptCounts, func(a, b string) int { return usage.Int(a) - usage.Int(b) })
	for _, name := range promptCounts {
		switch {
		case usage.Int(name) > 0 || j.told.Int(name) == 0:
		case j.agent == claudeCode && usage.Int(largest) > 1:
			// It takes a zero for no news. After a move from a warm cache to a cold one it
			// would count the prompt twice, and compact early. So one token changes places.
			usage.Set(largest, rawjson.Of(usage.Int(largest)-1))
			usage.Set(name, rawjson.Of(1))
		default:
			usage.Set(name, rawjson.Of(0))
		}
	}
	return usage.Value()
}

func (*joiner) Size() int { return 0 }
