package responses

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/fit"
	"github.com/spillway-gateway/spillway/providers/internal/profile"
	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// Passes implements protocol.Client.
func (Protocol) Passes(fields rawjson.Object, t *fit.Target) bool {
	beyond := func(types ...string) func(rawjson.Object) bool {
		return func(o rawjson.Object) bool { return !slices.Contains(types, o.Text("type")) }
	}
	switch {
	case !t.Basic && (t.Named || !t.PlainTools), rawjson.Present(fields.Get("previous_response_id")):
		return true
	case !t.Basic:
		// Codex writes for the model that it names, and older ones lack its newer tools.
		newer := func(o rawjson.Object) bool {
			return slices.Contains([]string{"custom", "namespace", toolSearch, "additional_tools"}, o.Text("type"))
		}
		return !fields.Any("tools", newer) && !fields.Any("input", newer)
	}
	refusedField := fields.Get("client_metadata") != nil || t.NoEncryption && fields.Get("include") != nil
	if refusedField || t.Replay == profile.ReplayRequired {
		return false
	}
	return !fields.Any("tools", beyond("function")) && !fields.Any("input", beyond("", "message", "reasoning", "function_call", "function_call_output"))
}

// Conform implements protocol.Client. The settings of a client that named this
// very model are its own affair; any other wrote them for another.
func (Protocol) Conform(e *fit.Editor, r *protocol.Request) error {
	e.Set("model", rawjson.Of(e.Model))
	if r.Holder != "" {
		if !e.Issued(r.Holder) {
			return &turn.Error{
				Unsupported: true, Code: "previous_response_not_found", Param: "previous_response_id",
				Message: "previous_response_id names a response that is stored with another account; send the whole conversation instead",
			}
		}
		e.Set("previous_response_id", rawjson.Of(r.PreviousAtProvider))
	}
	if e.Repairs.Has(profile.FlattenSchemas) {
		for _, path := range []string{"tools", "tools.tools", "input.tools", "input.tools.tools"} {
			e.Each(path, func(tool *rawjson.Object) bool {
				return tool.Text("type") == "function" && e.Schema(tool, "parameters")
			})
		}
	}
	mayCap := !e.Named || e.Repairs.Window > 0 || e.Repairs.MaxOutput > 0
	if mayCap && r.Operation == protocol.Generate {
		e.Cap("max_output_tokens")
	}
	if !e.Named {
		conformSettings(e)
	}
	return conformHistory(e)
}

func conformSettings(e *fit.Editor) {
	thinking := turn.ThinkingAt(e.Fields.Object("reasoning").Text("effort"))
	switch {
	case e.Thinking == profile.ThinkingNone:
		thinking = turn.Thinking{}
		e.Drop("reasoning")
		include := e.Fields.Array("include")
		if i := slices.IndexFunc(include, func(v rawjson.Value) bool { return rawjson.String(v) == includeReasoning }); e.Note("include", i >= 0) {
			e.Set("include", rawjson.Array(slices.Delete(include, i, i+1)))
		}
	case e.Efforts != nil && thinking.Mode != turn.ModelDefault:
		if thinking = e.Think(thinking, fit.Turn{}); thinking.Effort != "" {
			e.SetIn("reasoning", "effort", rawjson.Of(thinking.Effort))
		}
	}
	e.Note("verbosity", e.Thinking != profile.ThinkingUnknown && !e.Verbosity && e.Apply(rawjson.Without("text.verbosity")))
	e.Sample(thinking)
}

// conformHistory takes out what another lab or account left in the history.
func conformHistory(e *fit.Editor) (err error) {
	mend := e.Repairs.Has(profile.MendHistory)
	if !mend && !e.Basic && !e.Stale && e.IDsFit("call_id", 2) {
		return nil
	}
	orphaned := false // the item followed from reasoning that is gone, and OpenAI would refuse its id
	e.Each("input", func(it *rawjson.Object) (changed bool) {
		switch kind := it.Text("type"); {
		case kind == "reasoning":
			orphaned = e.Drops(it.Text("encrypted_content"))
			return orphaned && rawjson.Remove(it)
		case kind == "compaction":
			if _, marked := envelope.Open(it.Text("encrypted_content")); marked {
				err = turn.Unsupported("the conversation was compacted by another account, which alone can read it; start a new conversation")
			}
		case kind == "agent_message":
			changed = e.Note("encrypted_content", it.Edit("content", unseal))
		case strings.HasSuffix(kind, "_output"), it.Text("role") == "user":
			orphaned = false
			changed = it.Text("call_id") != "" && e.ResultID(it, "call_id")
		case strings.HasSuffix(kind, "_call") && it.Text("call_id") != "":
			changed = kind == "function_call" && e.Arguments(it)
			changed = mend && it.Get("name") != nil && e.CalledName(it) || changed
			changed = e.CallID(it, "call_id") || changed
		}
		refusedID := orphaned || mend && hasForeignID(*it)
		if refusedID && !isReference(*it) && it.Delete("id") {
			e.Omit("item_ids")
			return true
		}
		return changed
	})
	// The provider may hold the other half of a pair.
	held := rawjson.Present(e.Fields.Get("previous_response_id")) || rawjson.Present(e.Fields.Get("conversation"))
	if mend && !held && !e.Fields.Any("input", isReference) {
		pairCalls(e)
	}
	return err
}

// sealed reports whether the content of a message between Codex's agents is
// encrypted, as it is only if one of OpenAI's models wrote it.
func sealed(content string) bool { return strings.HasPrefix(content, "gAAAAA") }

// unseal makes text of such content if it is not.
func unseal(p *rawjson.Object) bool {
	text := p.Text("encrypted_content")
	if p.Text("type") != "encrypted_content" || sealed(text) {
		return false
	}
	*p = rawjson.ParseObject(textPart(text))
	return true
}

func textPart(text string) rawjson.Value { return rawjson.Of(&part{Type: "input_text", Text: &text}) }

func hasForeignID(it rawjson.Object) bool {
	const maxID = 64
	prefix, known := map[string]string{"": "msg", "message": "msg", "function_call": "fc", "custom_tool_call": "ctc"}[it.Text("type")]
	return known && (!strings.HasPrefix(it.Text("id"), prefix) || len(it.Text("id")) > maxID)
}

func isReference(it rawjson.Object) bool {
	return cmp.Or(it.Text("type"), it.Text("role"), "item_reference") == "item_reference"
}

// pairCalls gives each call one output, and makes a message of an output that has no call.
func pairCalls(e *fit.Editor) {
	var steps []fit.Step[rawjson.Value]
	for _, v := range e.Fields.Array("input") {
		it := rawjson.ParseObject(v)
		step := fit.Step[rawjson.Value]{Role: turn.User, ID: it.Text("call_id"), Value: v}
		switch kind := it.Text("type"); {
		case kind == "function_call", kind == "custom_tool_call":
			step.Role = turn.Assistant
			step.Kind = turn.Call
		case kind == "function_call_output", kind == "custom_tool_call_output":
			step.Kind = turn.Result
		case kind == "reasoning", it.Text("role") == "assistant", strings.HasSuffix(kind, "_call"):
			step.Role = turn.Assistant
		}
		steps = append(steps, step)
	}
	if steps, changed := fit.Pair(e.Target, steps, missingOutput, strayOutput); changed {
		items := make([]rawjson.Value, len(steps))
		for i, s := range steps {
			items[i] = s.Value
		}
		e.Set("input", rawjson.Array(items))
	}
}

func missingOutput(v rawjson.Value) rawjson.Value {
	call := rawjson.ParseObject(v)
	return rawjson.Of(&item{Type: call.Text("type") + "_output", CallID: call.Text("call_id"), Output: &content{Text: fit.MissingResult}})
}

func strayOutput(v rawjson.Value) []rawjson.Value {
	output := rawjson.ParseObject(v).Get("output")
	parts := append([]rawjson.Value{textPart(fit.StrayResult)}, rawjson.ParseArray(output)...)
	if rawjson.Filled(output) && output.Kind() != '[' {
		parts = append(parts, textPart(rawjson.Loose(output)))
	}
	return []rawjson.Value{fmt.Appendf(nil, `{"type":"message","role":"user","content":%s}`, []byte(rawjson.Array(parts)))}
}
