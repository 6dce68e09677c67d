package chat

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/fit"
	"github.com/spillway-gateway/spillway/providers/internal/profile"
	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// Passes implements protocol.Client. Only translation refuses a search that a known dialect would ignore.
func (Protocol) Passes(fields rawjson.Object, t *fit.Target) bool {
	switch {
	case t.Closed, t.SignedCalls, t.Repairs.Has(profile.MendHistory),
		t.JSONObjectOnly && fields.Object("response_format").Text("type") == "json_schema",
		t.IgnoresSearch && rawjson.Present(fields.Get("web_search_options")):
		return false
	case t.MaxToolName == 0:
		return true // nothing is known of its limits
	}
	return !hasMediaResult(fields) && !fields.Any("tools", func(tool rawjson.Object) bool {
		name := tool.Object("function").Text("name")
		badName := name != "" && t.ToolName(name) != name
		badType := tool.Text("type") == "custom" && !t.FreeformTools
		return badName || badType
	})
}

// hasMediaResult reports whether a tool's message holds an image, as only lenient servers allow.
func hasMediaResult(fields rawjson.Object) bool {
	isImage := func(part rawjson.Object) bool { return part.Text("type") == "image_url" }
	return bytes.Contains(fields.Get("messages"), []byte(`_url"`)) &&
		fields.Any("messages", func(m rawjson.Object) bool { return m.Text("role") == "tool" && m.Any("content", isImage) })
}

// Conform implements protocol.Client. Chat clients write one dialect for every
// provider, so the target's rules apply even to the model they named.
func (Protocol) Conform(e *fit.Editor, r *protocol.Request) error {
	e.Set("model", rawjson.Of(e.Model))
	if r.Operation == protocol.Embed {
		return nil
	}
	if r.Stream && !r.WantsUsage {
		e.SetIn("stream_options", "include_usage", rawjson.Value("true"))
	}
	conformCap(e)
	choice := e.Fields.Get("tool_choice")
	forced := choice.Kind() == '{' || rawjson.String(choice) == "required"
	thinking := conformThinking(e, forced)
	switch named := chosenTool(rawjson.ParseObject(choice)); {
	case forced && !e.CanForce(thinking):
		e.Drop("tool_choice")
	case e.Note("tool_choice", e.NoNamedChoice && named.Name != ""):
		e.Set("tool_choice", rawjson.Of("required"))
		e.Each("tools", func(tool *rawjson.Object) bool { return chosenTool(*tool) != named && rawjson.Remove(tool) })
	case e.Choice == profile.ChoiceAutoOnly && rawjson.String(choice) == "none":
		e.Set("tool_choice", nil)
		e.Drop("tools")
	}
	e.Sample(thinking)
	if stops := e.Fields.Array("stop"); e.MaxStops < 0 {
		e.Drop("stop")
	} else if e.Note("stop", e.MaxStops > 0 && len(stops) > e.MaxStops) {
		e.Set("stop", rawjson.Array(stops[:e.MaxStops]))
	}
	if e.Schemas == profile.SchemaTyped || e.Repairs.Has(profile.FlattenSchemas) {
		e.Each("tools.function", func(function *rawjson.Object) bool { return e.Schema(function, "parameters") })
	}
	h := historyEditor{Editor: e}
	e.Each("messages", h.message)
	if e.Marks() && !h.marked && e.Fields.Get("cache_control") == nil {
		e.Omit("cache_control.added")
		e.Set("cache_control", rawjson.Of(turn.Cache{Type: turn.Ephemeral}))
	}
	return nil
}

func conformCap(e *fit.Editor) {
	field, other := "max_tokens", "max_completion_tokens"
	known := e.OutputField != "" || e.Developer == profile.Refused || e.Repairs.Has(profile.RenameCap) // it has one name for it
	if e.OutputField == other || e.Repairs.Has(profile.RenameCap) || !known && e.Fields.Get(other) != nil {
		field, other = other, field
	}
	if v := e.Fields.Get(other); e.Note(other, known && v != nil) {
		e.Set(other, nil)
		if !rawjson.Present(e.Fields.Get(field)) {
			e.Set(field, v)
		}
	}
	e.Cap(field)
}

// conformThinking restates the client's effort in the target's terms, and returns the thinking that results.
func conformThinking(e *fit.Editor, forced bool) turn.Thinking {
	var own rawjson.Object
	for _, name := range []string{"reasoning_effort", "thinking", "enable_thinking", "reasoning"} {
		if v := e.Fields.Get(name); rawjson.Present(v) {
			own.Set(name, v)
		}
	}
	var in thinking
	if rawjson.Unmarshal(own.Value(), &in) != nil {
		return turn.Thinking{}
	}
	asked := in.decode()
	// A client that uses a dialect's own field knows what it is talking to, unless it asks for the impossible.
	dialect := slices.ContainsFunc(own, func(m rawjson.Member) bool { return m.Name != "reasoning_effort" })
	cannotDisable := in.Switch.Type == "disabled" && e.Disable == "" && e.ThinksByDefault
	cannotEnable := in.Switch.Type == "enabled" && e.Thinking == profile.ThinkingAdaptive
	knowsTarget := dialect && !cannotDisable && !cannotEnable
	noRules := e.Efforts == nil && e.Thinking == profile.ThinkingUnknown
	if knowsTarget || noRules || e.Thinking == profile.ThinkingObject {
		return asked
	}
	sent := e.Think(asked, fit.Turn{Tools: len(e.Fields.Array("tools")) > 0, Forced: forced})
	out := rawjson.ParseObject(rawjson.Of(encodeThinking(sent, e.Target)))
	for _, m := range slices.Concat(own, out) {
		e.Note(m.Name, string(own.Get(m.Name)) != string(out.Get(m.Name)))
		e.Set(m.Name, out.Get(m.Name))
	}
	return sent
}

type historyEditor struct {
	*fit.Editor
	marked bool
}

func (h *historyEditor) message(m *rawjson.Object) bool {
	changed := h.marker(m)
	changed = m.Edit("content", h.marker) || changed
	switch m.Text("role") {
	case "developer":
		return h.Note("developer", h.Developer == profile.Refused) && m.SetText("role", "system") || changed
	case "tool":
		return h.ResultID(m, "tool_call_id") || changed
	case "assistant":
		// OpenCode leaves an empty message behind when it retries a stream.
		if h.Note("empty_text", !slices.ContainsFunc(*m, says)) {
			return rawjson.Remove(m)
		}
		if calls := m.Get("tool_calls"); h.Note("tool_calls", calls != nil && !rawjson.Filled(calls)) {
			changed = m.Delete("tool_calls")
		}
		changed = m.Edit("tool_calls", h.call) || changed
		return h.reasoning(m) || changed
	}
	return changed
}

// says reports whether a field of an assistant's message is worth sending.
func says(f rawjson.Member) bool {
	return !slices.Contains([]string{"role", "reasoning_content", "reasoning", "cache_control"}, f.Name) && rawjson.Filled(f.Value)
}

func (h *historyEditor) marker(o *rawjson.Object) (changed bool) {
	h.marked = h.marked || o.Get("cache_control") != nil
	return h.Note("cache_control", h.CacheMarkers == profile.Refused && o.Delete("cache_control"))
}

func (h *historyEditor) call(call *rawjson.Object) bool {
	changed := h.marker(call)
	changed = call.Edit("function", func(function *rawjson.Object) bool {
		// The history may call a tool that is no longer declared, by a name that another lab took.
		renamed := h.Note("tool_names", h.MaxToolName > 0 && function.SetText("name", h.ToolName(function.Text("name"))))
		return h.Arguments(function) || renamed
	}) || changed
	return h.CallID(call, "id") || changed
}

// reasoning unwraps the target's own state, drops anyone else's, and gives or withholds the bare text.
func (h *historyEditor) reasoning(m *rawjson.Object) (changed bool) {
	if given := m.Array("reasoning_details"); given != nil {
		var kept []rawjson.Value
		for _, v := range given {
			switch state, marked := envelope.Open(rawjson.ParseObject(v).Text("data")); {
			case !marked && !h.Repairs.Has(profile.DropState) && h.Replay != profile.ReplayRefused:
				kept = append(kept, v)
				continue
			case state.Kind == envelope.Details && h.Owns(state):
				kept = append(kept, parseDetails(state.State)...)
			default:
				h.Omit("reasoning")
			}
			changed = true
		}
		if changed {
			m.Set("reasoning_details", rawjson.Array(kept))
			if kept == nil {
				m.Delete("reasoning_details")
			}
		}
	}
	switch field := cmp.Or(h.ReplayField, "reasoning_content"); {
	case h.Replay == profile.ReplayRefused && m.Delete("reasoning_content"):
		h.Omit("reasoning")
		return true
	case h.Note(field, h.Replay == profile.ReplayRequired && m.Text(field) == ""):
		m.SetText(field, cmp.Or(m.Text("reasoning_content"), m.Text("reasoning"), turn.NoReasoning))
		return true
	}
	return changed
}
