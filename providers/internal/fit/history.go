package fit

import (
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/profile"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// CarryOn stands in where a protocol demands a message and the client has none.
const CarryOn = "Continue."

// history leaves a system prompt and then messages of alternating roles, none
// empty, in which the results of an assistant's calls, one each and in their
// order, open the next message. System messages remain only where accepted.
func (f *fitter) history() error {
	var prompt []turn.Part
	var steps []Step[turn.Part]
	_, rest := f.r.Prompt()
	for i, m := range f.r.Messages {
		parts, err := f.parts(m.Parts, m.Role)
		if err != nil {
			return err
		}
		for _, p := range parts {
			role := m.Role
			switch opening := i < len(f.r.Messages)-len(rest); {
			case role != turn.System:
			case p.Kind != turn.Text: // The system's messages are text in every protocol.
				role = turn.User
			case opening:
				prompt = append(prompt, p)
				continue
			case f.t.Note("system_messages", f.t.SystemTurns != profile.Accepted):
				role = turn.User
				p.Text = Reminder(p.Text)
			}
			if role != turn.Assistant {
				steps = f.withoutLastReasoning(steps)
			}
			steps = append(steps, Step[turn.Part]{role, p.Kind, p.ID, p})
		}
	}
	steps, _ = Pair(f.t, f.withoutLastReasoning(steps), missing, stray)
	f.r.Messages = extend(nil, turn.System, prompt...)
	tools := map[string]turn.ToolName{} // by the id of the call
	for _, s := range steps {
		if s.Kind == turn.Call {
			tools[s.ID] = s.Value.Tool
		}
		s.Value.Tool = tools[s.ID]
		f.r.Messages = extend(f.r.Messages, s.Role, s.Value)
	}

	if _, rest := f.r.Prompt(); len(rest) == 0 || f.t.UserFirst && rest[0].Role != turn.User {
		f.t.Omit("history")
		opening := turn.Message{Role: turn.User, Parts: []turn.Part{turn.TextPart(CarryOn)}}
		f.r.Messages = slices.Insert(f.r.Messages, len(f.r.Messages)-len(rest), opening)
	}
	if !f.t.MediaResults || f.t.Basic {
		for i := range f.r.Messages {
			f.liftMedia(&f.r.Messages[i])
		}
	}
	return nil
}

// withoutLastReasoning drops reasoning that led to no text or call, which is refused.
func (f *fitter) withoutLastReasoning(steps []Step[turn.Part]) []Step[turn.Part] {
	for len(steps) > 0 && f.t.Note("reasoning", steps[len(steps)-1].Kind == turn.Reasoning) {
		steps = steps[:len(steps)-1]
	}
	return steps
}

func missing(call turn.Part) turn.Part {
	return turn.Part{Kind: turn.Result, ID: call.ID, Failed: true, Content: []turn.Part{turn.TextPart(MissingResult)}}
}

func stray(result turn.Part) []turn.Part {
	return append([]turn.Part{turn.TextPart(StrayResult)}, slices.DeleteFunc(result.Content, func(p turn.Part) bool { return turn.Blank(&p) })...)
}

// Reminder returns a system message's text as it goes in a message of the user's.
func Reminder(text string) string {
	if IsReminder(text) {
		return text
	}
	return "<system-reminder>\n" + text + "\n</system-reminder>"
}

// IsReminder reports whether text in a message of the user's is the system's.
func IsReminder(text string) bool { return strings.HasPrefix(text, "<system-reminder>") }

// parts returns those of a message's parts that go to the target, in its terms.
func (f *fitter) parts(parts []turn.Part, role turn.Role) ([]turn.Part, error) {
	kept := make([]turn.Part, 0, len(parts))
	for _, p := range parts {
		var err error
		switch p.Kind {
		case turn.Text:
			if turn.Blank(&p) {
				if n := len(kept); n > 0 && p.Cache.Marked() {
					kept[n-1].Cache = p.Cache
				}
				continue
			}
			f.t.Note("phase", p.Phase != "" && !f.t.Phases)
		case turn.Reasoning:
			if role != turn.Assistant || !f.replays(&p) {
				f.t.Omit("reasoning")
				continue
			}
		case turn.Call:
			if role != turn.Assistant {
				return nil, turn.Invalid("only the assistant can make a tool call")
			}
			kept = f.call(kept, &p)
		case turn.Result:
			p.ID = f.ids.Result(p.ID)
			p.Loaded = f.loaded(p.Loaded)
			p.Content, err = f.result(p.Content)
		default:
			if role == turn.Assistant || !f.reads(p) {
				err = turn.Unsupported("this model cannot take the request's %s in that form or place; remove it, or use another model", p.Kind)
			}
		}
		if err != nil {
			return nil, err
		}
		kept = append(kept, p)
	}
	return kept, nil
}

// call renames a call, and adds to the parts before it any state that its id carried.
func (f *fitter) call(before []turn.Part, p *turn.Part) []turn.Part {
	state := turn.Part{Kind: turn.Reasoning}
	p.ID, state.State = f.ids.Call(p.ID)
	if state.State.Kind != 0 && f.replays(&state) {
		before = append(before, state)
	}
	if p.Tool.Kind == turn.Freeform {
		var arguments rawjson.Object
		arguments.SetText(freeformParameter, p.Text)
		p.Text = string(arguments.Value())
	} else if f.t.Note("arguments", !rawjson.IsObject(rawjson.Value(p.Text))) {
		p.Text = string(turn.ArgumentsObject(p.Text))
	}
	p.Tool = turn.ToolName{Name: f.names.upstream(p.Tool)}
	return before
}

// loaded returns the upstream names of tools that a search found, if the target can defer tools.
func (f *fitter) loaded(found []turn.ToolName) (names []turn.ToolName) {
	for _, tool := range found {
		if f.t.DefersTools && f.names.declared(tool) {
			names = append(names, turn.ToolName{Name: f.names.upstream(tool)})
		}
	}
	return names
}

// result tells the model of an attachment that it cannot read. Refusing the
// request instead would end the conversation, which replays it for ever.
func (f *fitter) result(content []turn.Part) ([]turn.Part, error) {
	for i, p := range content {
		switch {
		case p.Kind == turn.Text:
		case !p.Kind.IsMedia():
			return nil, turn.Invalid("a tool result cannot hold a %s", p.Kind)
		case !f.reads(p):
			f.t.Omit("tool_result." + p.Kind.String())
			content[i] = turn.TextPart("[The tool returned " + p.Kind.String() + " content, which this model cannot read.]")
		}
	}
	return slices.DeleteFunc(content, func(p turn.Part) bool { return p.Kind == turn.Text && p.Text == "" }), nil
}

func (f *fitter) reads(p turn.Part) bool {
	f.t.Note("media_type", p.Kind == turn.Image && p.Media.Relabel())
	byURL := p.Media.URL != ""
	switch {
	case byURL && f.t.NoMediaURLs:
		return false
	case p.Kind == turn.Image:
		return !f.t.NoVision
	case p.Kind == turn.Document:
		fetches := f.t.DocumentURLs || f.t.DocumentURLParts
		return !f.t.NoDocuments && (fetches || !byURL)
	}
	return p.Kind == turn.Audio && f.t.Audio
}

// replays reports whether reasoning goes back to the target.
func (f *fitter) replays(p *turn.Part) bool {
	t := f.t
	if p.State.Kind == envelope.Redacted && t.Basic {
		return false // only Claude makes these
	}
	if p.State.Kind.Bound() && slices.Contains(t.States, p.State.Kind) && t.Owns(p.State) {
		return true
	}
	if p.State.Kind.Bound() && (p.State.Issuer != "" || t.Replay != profile.ReplayRequired) {
		return false
	}
	if p.State.Kind.Bound() {
		p.State = envelope.Envelope{Kind: envelope.Plain} // the text may well be the target's own
	}
	if t.Closed && p.State.Issuer == "" {
		return false
	}
	takesText := t.Basic || slices.Contains(t.States, envelope.Plain)
	wanted := t.Replay == profile.ReplayRequired || t.Replay == profile.ReplayOwn && t.Owns(p.State)
	return takesText && wanted && p.Text != ""
}

func extend(messages []turn.Message, role turn.Role, parts ...turn.Part) []turn.Message {
	if len(parts) == 0 {
		return messages
	}
	if n := len(messages); n == 0 || messages[n-1].Role != role {
		messages = append(messages, turn.Message{Role: role})
	}
	last := &messages[len(messages)-1]
	last.Parts = append(last.Parts, parts...)
	return messages
}

// liftMedia moves the attachments of tool results to just after the last result.
func (f *fitter) liftMedia(m *turn.Message) {
	var lifted []turn.Part
	n := 0
	for ; n < len(m.Parts) && m.Parts[n].Kind == turn.Result; n++ {
		result := &m.Parts[n]
		for i, p := range result.Content {
			if f.t.Note("tool_result.moved", p.Kind.IsMedia()) {
				lifted = append(lifted, turn.TextPart("The "+p.Kind.String()+" from "+result.Tool.Name+" (call "+result.ID+"):"), p)
				result.Content[i] = turn.TextPart("[The " + p.Kind.String() + " follows in the next message.]")
			}
		}
	}
	m.Parts = slices.Insert(m.Parts, n, lifted...)
}

// ending deals with a history that ends in the start of the assistant's answer.
func (f *fitter) ending() {
	last := &f.r.Messages[len(f.r.Messages)-1]
	if last.Role != turn.Assistant {
		return
	}
	p := &last.Parts[len(last.Parts)-1]
	opensWithThinking := f.t.ThinkingLeads && f.r.Thinking.Mode == turn.On
	if f.t.Prefill == profile.PrefillRefused || p.Kind != turn.Text || opensWithThinking {
		f.t.Omit("prefill")
		f.r.Add(turn.User, turn.TextPart(CarryOn))
		return
	}
	p.Text = strings.TrimRight(p.Text, " \t\r\n") // Anthropic refuses a prefill that ends in white space
}
