package fit

import (
	"slices"

	"github.com/spillway-gateway/spillway/providers/internal/buffer"
	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/profile"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/scan"
	"github.com/spillway-gateway/spillway/providers/internal/schema"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// An Editor fits a body that passes through, changing only what it must.
type Editor struct {
	*Target
	Fields rawjson.Object
	IDs    *IDs
	// Stale is set if the history holds reasoning, or an item, that may not suit the target.
	Stale bool
	// BlankText is set if the history may hold a text of only white space.
	BlankText bool

	outline *scan.Outline
	history []byte // without the marks
	changed bool
}

// NewEditor begins to edit a body. It takes the marks off the target's own
// reasoning state, so any that keeps its mark is another account's.
func NewEditor(o *scan.Outline, t *Target) *Editor {
	e := &Editor{Target: t, Fields: slices.Clone(o.Fields), IDs: newIDs(t), Stale: o.Foreign, BlankText: o.BlankText, outline: o}
	given, done := o.Get(o.History), 0
	for _, s := range o.States {
		own := s.Issuer != "" && t.Issued(s.Issuer) && slices.Contains(t.States, s.Kind)
		foreign := s.Issuer != "" && !own
		unsigned := s.Empty && t.SignedThinking
		if foreign || unsigned || t.Repairs.Has(profile.DropState) {
			e.Stale = true
		}
		if !own {
			continue
		}
		if e.history == nil {
			e.history = buffer.Get(len(given))
		}
		e.history = append(e.history, given[done:s.Offset]...)
		done = s.Offset + len(envelope.Mark(s.Issuer, s.Kind))
	}
	if e.history != nil {
		e.history = append(e.history, given[done:]...)
		e.Set(o.History, e.history)
	}
	return e
}

// Drops reports whether reasoning with the given state is to be left out, and if so names it.
// State of unknown origin is given the benefit of the doubt.
func (e *Editor) Drops(state string) bool {
	_, foreign := envelope.Open(state)
	return e.Note("reasoning", foreign || state == "" && e.SignedThinking || e.Repairs.Has(profile.DropState))
}

// Body ends the editing, and returns the body: the original itself, if nothing changed.
func (e *Editor) Body() []byte {
	if !e.changed {
		return e.outline.Body
	}
	defer buffer.Put(e.history)
	out := buffer.Get(e.Fields.Size() + len(e.Fields)*len("\n    : "))
	if !slices.EqualFunc(e.Fields, e.outline.Fields, func(a, b rawjson.Member) bool { return a.Name == b.Name }) {
		return e.Fields.Append(out)
	}
	for i, field := range e.Fields {
		out = append(append(out, e.outline.Leads[i]...), field.Value...)
	}
	return append(out, '}')
}

// Apply makes an edit, and reports whether it changed the body.
func (e *Editor) Apply(edit rawjson.Edit) bool {
	changed := edit(&e.Fields)
	e.changed = e.changed || changed
	return changed
}

// Each edits the objects at a dotted path.
func (e *Editor) Each(path string, edit rawjson.Edit) bool {
	return e.Apply(rawjson.At(path, edit, e.outline.Contents...))
}

// Set gives a field a value, or removes it if the value is nil.
func (e *Editor) Set(name string, v rawjson.Value) {
	if v == nil {
		e.Apply(rawjson.Without(name))
	} else if string(e.Fields.Get(name)) != string(v) {
		e.Fields.Set(name, v)
		e.changed = true
	}
}

// SetIn gives a member of a field a value.
func (e *Editor) SetIn(field, name string, v rawjson.Value) {
	if o := e.Fields.Object(field); string(o.Get(name)) != string(v) {
		o.Set(name, v)
		e.Set(field, o.Value())
	}
}

// Drop removes the field at a dotted path, and names it if it was there.
func (e *Editor) Drop(path string) { e.Note(path, e.Apply(rawjson.Without(path))) }

// Cap keeps the output cap in the named field within the target's, and returns it.
func (e *Editor) Cap(name string) int {
	asked, said := rawjson.Number(e.Fields.Get(name))
	if said && asked < 1 {
		return 0 // it only warms the cache, or is for the provider to refuse
	}
	limit := e.Target.Cap(int(asked))
	if limit != int(asked) {
		e.Set(name, rawjson.Of(limit))
	}
	return limit
}

// Sample is [Target.Sample] for the body's fields.
func (e *Editor) Sample(thinking turn.Thinking) {
	e.Apply(func(fields *rawjson.Object) bool { return e.Target.Sample(fields, thinking) })
}

// IDsFit reports whether the call ids that stand under the given name are all
// acceptable, none more than n times. If so, the history need not be walked.
func (e *Editor) IDsFit(name string, n int) bool {
	seen := map[string]int{}
	for id := range rawjson.Strings(e.outline.Body, name) {
		own, _ := unpack(id)
		seen[id]++
		if seen[id] > n || e.IDs.shape(own) != id {
			return false
		}
	}
	return true
}

// CallID replaces the id of a call in the history if the target needs another.
func (e *Editor) CallID(call *rawjson.Object, field string) (changed bool) {
	id, _ := e.IDs.Call(call.Text(field))
	return call.SetText(field, id)
}

// ResultID makes a result's id agree with its call's.
func (e *Editor) ResultID(result *rawjson.Object, field string) (changed bool) {
	return result.SetText(field, e.IDs.Result(result.Text(field)))
}

// CalledName replaces the name in an earlier call if no tool on offer can have
// it, as when another lab's model made one up.
func (e *Editor) CalledName(call *rawjson.Object) (changed bool) {
	const longest = 128 // on Messages and Responses
	name := call.Text("name")
	fits := name != "" && len(name) <= longest && toWord(name) == name
	return !fits && e.Note("tool_names", call.SetText("name", e.ToolName(name)))
}

// Arguments makes those of an earlier call a JSON object in a string. A model that
// was cut off leaves half of one, which servers that render a chat template fail on.
func (e *Editor) Arguments(call *rawjson.Object) (changed bool) {
	given := call.Text("arguments")
	if call.Get("arguments").Kind() == '{' || rawjson.IsObject(rawjson.Value(given)) {
		return false
	}
	return e.Note("arguments", call.SetText("arguments", string(turn.ArgumentsObject(given))))
}

// Schema makes a function's schema, in the named field, meet the target's rule.
func (e *Editor) Schema(function *rawjson.Object, field string) (changed bool) {
	given := function.Get(field)
	if given == nil || rawjson.TooDeep(given) {
		return false
	}
	fitted := e.toolSchema(function.Text("name"), given)
	function.Set(field, fitted)
	if function.Get("strict").Kind() == 't' && e.Repairs.Has(profile.FlattenSchemas) && e.Note("strict", !schema.Strict(fitted)) {
		function.Set("strict", rawjson.Value("false"))
		return true
	}
	return string(fitted) != string(given)
}
