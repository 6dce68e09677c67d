package chat

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/fit"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
)

// A mender repairs the tool calls of a reply that passes through, so that each
// has an index, an id of its own and arguments, and the finish reason says so.
// A reply with nothing wrong keeps its bytes.
type mender struct {
	ids     fit.Taken
	choices map[string]*mendedChoice // by index

	// sound is the last chunk, if it did no more than to go on with the arguments of the call growing.
	sound     rawjson.Pattern
	growing   *trackedCall
	fragments int // of calls, in the chunk being read
}

type mendedChoice struct {
	tracker callTracker
	calls   []mendedCall
}

type mendedCall struct {
	id, name  string // as the client has been sent them
	arguments bool   // the client has been sent some
}

// mend returns a chunk's data, or a whole reply, repaired.
func (m *mender) mend(data []byte) []byte {
	if arguments := m.sound.Match(data); arguments != nil {
		m.growing.arguments.Scan(rawjson.String(arguments))
		return data
	}
	m.sound.Forget()
	if m.choices == nil && !namesCalls(data) || !rawjson.IsObject(data) {
		return data
	}
	m.growing = nil
	m.fragments = 0
	reply := rawjson.ParseObject(data)
	if reply.Edit("choices", m.choice) {
		return reply.Value()
	}
	if m.growing != nil && m.fragments == 1 {
		m.sound.Learn(data, "arguments")
	}
	return data
}

// namesCalls searches from the underscore, which is rarer than a quote.
func namesCalls(data []byte) bool {
	return bytes.Contains(data, []byte(`_calls"`))
}

func (m *mender) choice(choice *rawjson.Object) bool {
	field, whole := "delta", !rawjson.Present(choice.Get("delta")) && choice.Get("message") != nil
	if whole {
		field = "message"
	}
	message, key := choice.Object(field), cmp.Or(string(choice.Get("index")), "0")
	state := m.choices[key]
	if state == nil {
		if len(message.Array("tool_calls")) == 0 {
			return false
		}
		state = new(mendedChoice)
		if m.choices == nil {
			m.choices = map[string]*mendedChoice{}
		}
		m.choices[key] = state
	}

	finish := choice.Text("finish_reason")
	changed := message.Edit("tool_calls", func(call *rawjson.Object) bool { return m.call(state, call, whole) })
	if finish != "" && !whole {
		for i := range state.calls {
			if call := &state.calls[i]; !call.arguments {
				call.arguments = true
				changed = true
				last := rawjson.Of(&toolCall{Index: &i, Function: &function{Arguments: "{}"}})
				message.Set("tool_calls", rawjson.Array(append(message.Array("tool_calls"), last)))
			}
		}
	}
	if changed {
		choice.Set(field, message.Value())
	}
	endsPlainly := finish == "stop" || finish == "end_turn" || whole && finish == ""
	if len(state.calls) > 0 && endsPlainly {
		choice.SetText("finish_reason", "tool_calls")
		changed = true
	}
	return changed
}

func (m *mender) call(state *mendedChoice, out *rawjson.Object, whole bool) bool {
	var in toolCall
	if rawjson.UnmarshalReply(out.Value(), &in) != nil {
		return false
	}
	if whole {
		in.Index = new(len(state.calls))
	}
	tracked, begins := state.tracker.track(&in)
	if begins {
		state.calls = append(state.calls, mendedCall{id: m.ids.Fresh(in.ID), arguments: in.Custom != nil})
	}
	call := &state.calls[tracked.position]
	m.fragments++
	onlyArguments := in.ID == "" && in.Function != nil && in.Function.Name == ""
	if call.arguments && onlyArguments && in.Function.Arguments != "" {
		m.growing = tracked
	}

	changed := !whole && (in.Index == nil || *in.Index != tracked.position)
	if changed {
		out.Set("index", rawjson.Of(tracked.position))
	}
	if begins || in.ID != "" {
		changed = out.SetText("id", call.id) || changed
	}
	if begins && in.Type == "" {
		changed = out.SetText("type", "function") || changed
	}
	return out.Edit("function", func(function *rawjson.Object) bool { return call.function(function, in.Function, tracked.name, whole) }) || changed
}

func (c *mendedCall) function(out *rawjson.Object, in *function, name string, whole bool) (changed bool) {
	if in.Name != "" {
		// Clients that join fragments would double a repeated name.
		changed = c.name == name && out.Delete("name")
		c.name = name
	}
	arguments := string(in.Arguments)
	switch none := strings.TrimSpace(arguments) == "" || arguments == "{}" || arguments == "null"; {
	case none && whole:
		arguments = "{}"
	case none && !c.arguments:
		arguments = "" // a placeholder, which real fragments may follow
	}
	c.arguments = c.arguments || arguments != ""
	if given := out.Get("arguments"); arguments != string(in.Arguments) || rawjson.Present(given) && given.Kind() != '"' {
		out.SetText("arguments", arguments)
		return true
	}
	return changed
}
