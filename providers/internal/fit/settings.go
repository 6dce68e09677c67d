package fit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/profile"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// minBudget is the least that Anthropic lets a model think.
const minBudget = 1024

func (f *fitter) settings() {
	r, t := f.r, f.t
	r.MaxOutput = t.Cap(r.MaxOutput)
	f.thinking()
	f.choice()
	t.Sample(&r.Sampling, r.Thinking)
	r.Sampling = slices.DeleteFunc(r.Sampling, func(m rawjson.Member) bool { return t.Note(m.Name, !slices.Contains(t.Samplers, m.Name)) })
	f.format()

	if r.Serial && t.NoParallelFlag {
		r.Serial = false
		f.t.Omit("parallel_tool_calls")
	}
	if r.Verbosity != "" && !t.Verbosity {
		r.Verbosity = ""
		f.t.Omit("verbosity")
	}
	switch {
	case !t.CacheKey:
		t.Note("prompt_cache_key", r.CacheKey != "")
		r.CacheKey = ""
	case r.CacheKey == "" && t.Conversation != "":
		r.CacheKey = digest(t.Conversation, 32)
	}
}

// stops takes out the stop sequences that the target would refuse, and returns
// them, so that the reply can be cut there instead.
func (f *fitter) stops() (ours []string) {
	const most, longest = 32, 256 // The search for more would be slow.
	var theirs []string
	for _, stop := range f.r.Stop {
		hasRoom := f.t.MaxStops == 0 || len(theirs) < f.t.MaxStops
		refused := f.t.NoBlankText && strings.TrimSpace(stop) == ""
		switch {
		case hasRoom && !refused:
			theirs = append(theirs, stop)
		case !f.t.Note("stop", stop == "" || len(stop) > longest || len(ours) == most):
			ours = append(ours, stop)
		}
	}
	f.r.Stop = theirs
	return ours
}

// Cap returns the output cap to send for the client's, which is 0 if it has none.
func (t *Target) Cap(asked int) int {
	limit := cmp.Or(asked, t.DefaultOutput)
	if most := cmp.Or(t.Repairs.MaxOutput, t.MaxOutput); most > 0 {
		limit = min(limit, most)
	}
	if window := cmp.Or(t.Repairs.Window, t.ContextWindow); window > 0 {
		// The estimate may be low. Below the floor, the client had better hear of an overflow.
		prompt := int(cmp.Or(t.Repairs.Prompt, t.InputTokens*5/4))
		limit = min(limit, max(window-prompt, min(4096, window/16), 1))
	}
	t.Note("max_tokens", limit < asked)
	return limit
}

func (f *fitter) thinking() {
	r := f.r
	var open ToolTurn
	for _, m := range r.Messages {
		open.Next(m.Role, m.Parts[0].Kind == turn.Reasoning, m.Has(turn.Call), m.Has(turn.Result))
	}
	r.Thinking = f.t.Think(r.Thinking, Turn{
		Cap: r.MaxOutput, Tools: len(r.Tools) > 0, Forced: r.Choice.Forced(), Unsigned: open.Unsigned,
	})
}

// A ToolTurn follows a history, to tell whether it ends inside a run of tool
// calls that did not open with thinking.
type ToolTurn struct {
	Unsigned bool
	open     bool
	answered bool // a result has come since the assistant last spoke
}

// Next reads a message, given by what it holds.
func (t *ToolTurn) Next(role turn.Role, thinks, calls, results bool) {
	t.answered = role != turn.Assistant && (t.answered || results)
	switch {
	case role == turn.User && !t.answered, role == turn.Assistant && !calls:
		*t = ToolTurn{}
	case role == turn.Assistant && !t.open:
		*t = ToolTurn{Unsigned: !thinks, open: true}
	}
}

// Awaits reports whether the assistant has made calls since the user last spoke.
func (t *ToolTurn) Awaits() bool { return t.open }

// A Turn is what bears on a request's thinking, besides what the client asked for.
type Turn struct {
	Cap      int
	Tools    bool
	Forced   bool // the reply must be a tool call
	Unsigned bool // an open tool turn has no thinking of the target's own
}

// Think returns the thinking to ask of the target. The effort is one that it
// accepts or "", the budget is set only if it wants one, and the mode is Off
// only if it can be turned off.
func (t *Target) Think(asked turn.Thinking, in Turn) turn.Thinking {
	sent := t.thinking(asked, in)
	needsEffort := t.Thinking == profile.ThinkingEffort && !t.ThinksByDefault
	switch {
	case asked.Mode == turn.On && sent.Mode != turn.On, asked.Mode == turn.Off && t.thinks(sent), 0 < sent.Budget && sent.Budget < asked.Budget:
		t.Omit("thinking")
	case asked.Effort != "" && sent.Effort != asked.Effort && sent.Budget == 0:
		t.Omit("effort")
	case asked.Mode == turn.On && sent.Effort == "" && needsEffort && !t.Native:
		t.Omit("thinking") // Only an effort could ask for it.
	}
	return sent
}

func (t *Target) thinking(asked turn.Thinking, in Turn) turn.Thinking {
	if t.Thinking == profile.ThinkingNone {
		return turn.Thinking{}
	}
	budgeted := t.Thinking == profile.ThinkingBudget || t.Thinking == profile.ThinkingUnknown && t.ThinkingLeads
	effortsUnknown := t.Thinking == profile.ThinkingEffort && t.Efforts == nil && !t.ThinkingLeads
	unsigned := in.Unsigned && !t.Basic
	budgetRefused := budgeted && t.ThinkingLeads && (unsigned || in.Forced || in.Cap <= minBudget)
	switch {
	case in.Tools && t.ToolsNeed != "":
		return turn.Thinking{Mode: turn.Off, Effort: "none"}
	case t.Native && t.Named && effortsUnknown && !in.Forced:
		// A client that names the model knows its efforts better than the rules do.
		if asked.Mode == turn.Off {
			asked.Effort = "none"
		}
		return turn.Thinking{Mode: asked.Mode, Effort: asked.Effort}
	case asked.Mode == turn.Off,
		in.Forced && t.Choice == profile.ChoiceNotThinking && t.thinks(asked),
		asked.Mode == turn.On && budgetRefused:
		return t.leastThinking()
	case budgeted && asked.Mode == turn.On:
		budget := min(asked.Tokens(), cmp.Or(t.MaxBudget, asked.Tokens()))
		if in.Cap > 0 && budget >= in.Cap {
			budget = in.Cap * 3 / 4
		}
		return turn.Thinking{Mode: turn.On, Budget: max(budget, minBudget)}
	case budgeted:
		return turn.Thinking{}
	}

	level, offered := asked.Level(), t.Efforts
	if offered == nil && t.Thinking == profile.ThinkingUnknown {
		offered = []string{"low", "medium", "high"}
	} else if offered == nil && t.Thinking == profile.ThinkingObject {
		offered = []string{"minimal", "low", "medium", "high", "xhigh"}
	}
	if level == "" && asked.Mode == turn.On && t.Thinking == profile.ThinkingEffort && !t.ThinksByDefault {
		level = "medium"
	}
	return turn.Thinking{Mode: asked.Mode, Effort: turn.Nearest(level, offered)}
}

func (t *Target) leastThinking() turn.Thinking {
	switch {
	case t.Disable != "" && t.Thinking != profile.ThinkingEffort:
		return turn.Thinking{Mode: turn.Off}
	case slices.Contains(t.Efforts, "none"):
		return turn.Thinking{Mode: turn.Off, Effort: "none"}
	}
	return turn.Thinking{Effort: turn.Nearest("minimal", t.Efforts)}
}

// thinks reports whether the target will reason when asked in this way.
func (t *Target) thinks(asked turn.Thinking) bool {
	byEffort := t.Thinking == profile.ThinkingEffort && asked.Effort != ""
	return asked.Mode == turn.On || asked.Mode == turn.ModelDefault && (t.ThinksByDefault || byEffort)
}

// CanForce reports whether a tool call can be forced while thinking in this way.
func (t *Target) CanForce(thinking turn.Thinking) bool {
	return t.Choice == profile.ChoiceAny || t.Choice == profile.ChoiceNotThinking && !t.thinks(thinking)
}

// choice asks in words for a call that cannot be forced.
func (f *fitter) choice() {
	r := f.r
	switch {
	case r.Choice.Mode == turn.None && f.t.Choice == profile.ChoiceAutoOnly:
		f.t.Note("tools", r.Tools != nil)
		r.Tools = nil
		r.Choice = turn.Choice{}
		r.Serial = false
	case r.Choice.Forced() && !f.t.CanForce(r.Thinking):
		tool := "one of the tools"
		if r.Choice.Mode == turn.Named {
			tool = "the tool " + r.Choice.Tool.Name
		}
		r.Messages = extend(r.Messages, turn.User, turn.TextPart(Reminder("You must answer by calling "+tool+".")))
		r.Choice = turn.Choice{}
		f.t.Omit("tool_choice")
	}
}

// Sample removes or limits the sampling settings among some fields, and reports whether it did.
func (t *Target) Sample(fields *rawjson.Object, thinking turn.Thinking) (changed bool) {
	drop := func(names ...string) {
		for _, name := range names {
			changed = t.Note(name, rawjson.Present(fields.Get(name)) && fields.Delete(name)) || changed
		}
	}
	barredByThinking := t.Sampling == profile.SamplingNotThinking && t.thinks(thinking)
	barredByBudget := t.ThinkingLeads && thinking.Budget > 0
	if t.Sampling == profile.SamplingNever || barredByThinking || barredByBudget {
		drop("temperature", "top_p", "top_k")
	}
	if t.NoPenalties {
		drop("frequency_penalty", "presence_penalty")
	}
	asked, said := rawjson.Number(fields.Get("temperature"))
	if said && t.OneSampler {
		drop("top_p")
	}
	// A temperature that no protocol allows is left for the provider to refuse.
	nearest := max(t.MinTemperature, min(asked, cmp.Or(t.MaxTemperature, asked)))
	if t.Note("temperature", said && 0 <= asked && asked <= 2 && nearest != asked) {
		fields.Set("temperature", rawjson.Of(nearest))
		return true
	}
	return changed
}
