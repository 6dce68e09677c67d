package messages

import (
	"cmp"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/fit"
	"github.com/spillway-gateway/spillway/providers/internal/profile"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// conformHistory takes out what another lab or account left in the history. It reports whether that
// ends in a tool loop without thinking of the target's own, if that matters or the walk is made anyway.
func conformHistory(e *fit.Editor, thinkingMatters bool) (unsigned bool) {
	mend := e.Repairs.Has(profile.MendHistory)
	noSystemTurns := e.Basic || !e.Named && e.SystemTurns == profile.Refused
	blanks := e.NoBlankText && e.BlankText // Other labs write one before a tool call.
	thinkingMatters = thinkingMatters || !e.Named && e.Thinking == profile.ThinkingBudget
	mayChange := mend || noSystemTurns || blanks || e.Stale
	if !mayChange && !thinkingMatters && e.IDsFit("tool_use_id", 1) {
		return false
	}
	var loop fit.ToolTurn
	e.Each("messages", func(m *rawjson.Object) bool {
		role, _ := turn.RoleNamed(m.Text("role"))
		var thinks, lost, calls, results bool
		changed := m.Edit("content", func(b *rawjson.Object) bool {
			switch b.Text("type") {
			case "text":
				return e.Note("empty_text", blanks && role == turn.Assistant && strings.TrimSpace(b.Text("text")) == "") && rawjson.Remove(b)
			case "thinking", "redacted_thinking":
				drop := e.Drops(cmp.Or(b.Text("signature"), b.Text("data")))
				lost = lost || drop
				thinks = thinks || !drop
				return drop && rawjson.Remove(b)
			case "tool_use":
				calls = true
				renamed := mend && e.CalledName(b)
				return e.CallID(b, "id") || renamed
			case "tool_result":
				results = true
				return e.ResultID(b, "tool_use_id")
			}
			return false
		})
		if changed && !rawjson.Filled(m.Get("content")) {
			return rawjson.Remove(m) // An empty message is an error.
		}
		// Pairing will give each call a result, and so keep the loop open.
		willGetResults := mend && role != turn.Assistant && loop.Awaits()
		loop.Next(role, thinks, calls, results || willGetResults)
		loop.Unsigned = loop.Unsigned || lost && calls
		return e.Note("system_messages", noSystemTurns && m.Text("role") == "system") && asUser(m) || changed
	})
	if mend {
		pairCalls(e)
	}
	return loop.Unsigned
}

// asUser makes a system message one of the user's, or removes it if it says nothing.
func asUser(m *rawjson.Object) bool {
	if !rawjson.Filled(m.Get("content")) {
		return rawjson.Remove(m)
	}
	if text := m.Text("content"); text != "" {
		m.SetText("content", fit.Reminder(text))
	}
	m.Edit("content", func(b *rawjson.Object) bool {
		return b.Text("type") == "text" && b.SetText("text", fit.Reminder(b.Text("text")))
	})
	m.Delete("output_config")
	return m.SetText("role", "user")
}

// A placed block is one with the rest of the message that it came in. That of an empty message is nil.
type placed struct {
	block   rawjson.Value
	message *rawjson.Object
}

// pairCalls makes the results of an assistant's calls, one each, open the next message.
func pairCalls(e *fit.Editor) {
	var steps []fit.Step[placed]
	for _, v := range e.Fields.Array("messages") {
		m := rawjson.ParseObject(v)
		role, _ := turn.RoleNamed(m.Text("role"))
		blocks := blocksOf(m)
		if len(blocks) == 0 {
			blocks = []rawjson.Value{nil}
		}
		for _, v := range blocks {
			b := rawjson.ParseObject(v)
			kind := map[string]turn.Kind{"tool_use": turn.Call, "tool_result": turn.Result}[b.Text("type")]
			steps = append(steps, fit.Step[placed]{Role: role, Kind: kind, ID: cmp.Or(b.Text("tool_use_id"), b.Text("id")), Value: placed{v, &m}})
		}
	}
	steps, changed := fit.Pair(e.Target, steps, missingResult, strayResult)
	if !changed {
		return
	}
	var messages, blocks []rawjson.Value
	var message rawjson.Object
	for i, s := range steps {
		for _, m := range *s.Value.message {
			message.Set(m.Name, m.Value)
		}
		if s.Value.block != nil {
			blocks = append(blocks, s.Value.block)
		}
		if i+1 < len(steps) {
			next := steps[i+1]
			bothUsers := s.Role == turn.User && next.Role == turn.User // Those in a row become one.
			if next.Value.message == s.Value.message || bothUsers {
				continue
			}
		}
		message.Set("content", rawjson.Array(blocks))
		messages = append(messages, message.Value())
		message = nil
		blocks = nil
	}
	e.Set("messages", rawjson.Array(messages))
}

// blocksOf returns the content of a message or a result as blocks.
func blocksOf(o rawjson.Object) []rawjson.Value {
	if text := o.Text("content"); strings.TrimSpace(text) != "" {
		return []rawjson.Value{textBlock(text)}
	}
	return o.Array("content")
}

func textBlock(text string) rawjson.Value { return rawjson.Of(&block{Type: "text", Text: text}) }

func missingResult(call placed) placed {
	result := block{Type: "tool_result", ToolUseID: rawjson.ParseObject(call.block).Text("id"), Content: content{Text: fit.MissingResult}, IsError: true}
	return placed{rawjson.Of(&result), &rawjson.Object{{Name: "role", Value: rawjson.Of("user")}}}
}

func strayResult(stray placed) []placed {
	result := rawjson.ParseObject(stray.block)
	out := []placed{{textBlock(fit.StrayResult), stray.message}}
	for _, v := range blocksOf(result) {
		switch b := rawjson.ParseObject(v); {
		case b.Text("type") == "tool_reference": // It can stand only in a result.
			out = append(out, placed{textBlock("The search found the tool " + b.Text("tool_name") + "."), stray.message})
		case b.Text("type") != "text" || strings.TrimSpace(b.Text("text")) != "":
			out = append(out, placed{v, stray.message})
		}
	}
	if marker := result.Get("cache_control"); marker != nil {
		last := rawjson.ParseObject(out[len(out)-1].block)
		last.Set("cache_control", marker)
		out[len(out)-1].block = last.Value()
	}
	return out
}
