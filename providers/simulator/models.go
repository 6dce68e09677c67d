package simulator

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// model is what a provider knows of one of its models.
type model struct {
	id                string
	group             string // models that share limits; default: id
	window, maxOutput int
	cacheMin          int    // the shortest prompt that is cached; zero: no cache
	billsWrites       bool   // automatic cache writes are billed apart
	efforts           string // the efforts that it takes, between spaces; empty: not checked
	switches          string // the types of thinking that it takes, likewise, if it is not Claude

	reasons     bool // it can think
	thinks      bool // and does unless told not to
	noChatTools bool // on Chat, function tools need the effort "none"
	signs       bool // Gemini: calls must come back with their signatures
	noPrefill   bool
	retains     bool // it is refused to an account with zero data retention
	claude      claudeRules

	words         int
	latency, pace time.Duration
}

// claudeRules are the request rules that differ between Claude models.
type claudeRules struct {
	thinkingTypes string // between spaces
	lowEffortOff  bool   // thinking can be turned off only at effort high or lower
	noForcedTool  bool
	fixedSampling bool // and thinking text is omitted unless asked for
	systemRole    systemRole
	bindsPrefix   bool // a thinking block is tied to everything before it
}

// systemRole says when a model takes role "system" inside messages. Zero is never.
type systemRole uint8

const (
	// Sonnet 5 is documented as refusing the role, yet Claude Code sends it there.
	systemFromClaudeCode systemRole = iota + 1
	systemAlways
)

var claudeUnknown = claudeRules{thinkingTypes: "adaptive disabled", fixedSampling: true, systemRole: systemAlways}

const (
	effortsToHigh = "low medium high"
	effortsToMax  = "low medium high xhigh max"
)

// each returns a copy of m for each id.
func (m model) each(ids ...string) []model {
	models := make([]model, len(ids))
	for i, id := range ids {
		models[i] = m
		models[i].id = id
	}
	return models
}

func anthropicModels() []model {
	old := func(id, group, efforts string, cacheMin int) model {
		return model{id: id, group: group, window: 200_000, maxOutput: 64_000, cacheMin: cacheMin, efforts: efforts, claude: claudeRules{thinkingTypes: "enabled disabled"}}
	}
	v4 := func(id, group, efforts string, cacheMin int, r claudeRules) model {
		return model{id: id, group: group, window: 1_000_000, maxOutput: 128_000, cacheMin: cacheMin, efforts: efforts, noPrefill: true, claude: r}
	}
	v5 := func(id, group string, cacheMin int, r claudeRules) model {
		m := v4(id, group, effortsToMax, cacheMin, r)
		m.thinks = true
		m.claude.fixedSampling = true
		m.claude.systemRole = cmp.Or(r.systemRole, systemAlways)
		m.retains = id == "claude-opus-5-6" || strings.HasPrefix(id, "claude-fable-")
		return m
	}
	always := claudeRules{thinkingTypes: "adaptive", noForcedTool: true, bindsPrefix: true}
	return []model{
		v5("claude-opus-5-6", "", 512, always),
		v5("claude-sonnet-5-6", "", 1024, always),
		v5("claude-fable-5-2", "", 512, always),
		v5("claude-haiku-5-5", "", 1024, claudeRules{thinkingTypes: "adaptive disabled", lowEffortOff: true, bindsPrefix: true}),
		v5("claude-sonnet-5-5", "", 1024, claudeRules{thinkingTypes: "adaptive between_tools", lowEffortOff: true, noForcedTool: true, bindsPrefix: true}),
		v5("claude-opus-5-5", "", 512, always),
		v5("claude-fable-5-1", "fable-5", 512, always),
		v5("claude-opus-5", "", 512, claudeRules{thinkingTypes: "adaptive disabled", lowEffortOff: true}),
		v5("claude-sonnet-5", "", 1024, claudeRules{thinkingTypes: "adaptive disabled", systemRole: systemFromClaudeCode}),
		v5("claude-fable-5", "fable-5", 512, claudeRules{thinkingTypes: "adaptive"}),
		v4("claude-opus-4-8", "opus-4", effortsToMax, 1024, claudeRules{thinkingTypes: "adaptive disabled", fixedSampling: true, systemRole: systemAlways}),
		v4("claude-opus-4-7", "opus-4", effortsToMax, 2048, claudeRules{thinkingTypes: "adaptive disabled", fixedSampling: true}),
		v4("claude-sonnet-4-6", "sonnet-4", "low medium high max", 1024, claudeRules{thinkingTypes: "adaptive enabled disabled"}),
		v4("claude-opus-4-6", "opus-4", "low medium high max", 4096, claudeRules{thinkingTypes: "adaptive enabled disabled"}),
		old("claude-opus-4-5", "opus-4", effortsToHigh, 4096),
		old("claude-haiku-4-5", "", "-", 4096),
		old("claude-sonnet-4-5", "sonnet-4", "-", 1024),
	}
}

func openAIModels() []model {
	gpt := func(window int, efforts string, thinks, noChatTools, billsWrites bool) model {
		return model{window: window, maxOutput: 128_000, cacheMin: 1024, reasons: true, efforts: efforts, thinks: thinks, noChatTools: noChatTools, billsWrites: billsWrites}
	}
	const toXHigh = "none low medium high xhigh"
	return slices.Concat(
		gpt(1_050_000, effortsToMax, true, true, true).each("gpt-6.2-sol", "gpt-6.2-astra", "gpt-6.1-sol", "gpt-6-astra"),
		gpt(1_050_000, "none "+effortsToMax, true, true, true).each("gpt-6.1-terra", "gpt-6-sol", "gpt-6-luna", "gpt-5.6-terra", "gpt-5.6-sol", "gpt-5.6-luna", "gpt-5.6"),
		gpt(1_050_000, "medium high xhigh", true, true, false).each("gpt-5.5-pro", "gpt-5.4-pro"),
		gpt(1_050_000, toXHigh, true, true, false).each("gpt-5.5"),
		gpt(1_050_000, toXHigh, false, true, false).each("gpt-5.4"),
		gpt(400_000, toXHigh, false, true, false).each("gpt-5.4-mini", "gpt-5.4-nano"),
		gpt(400_000, toXHigh, false, false, false).each("gpt-5.3-codex", "gpt-5.2"),
		gpt(400_000, "none "+effortsToHigh, false, false, false).each("gpt-5.1"),
		gpt(400_000, "minimal "+effortsToHigh, true, false, false).each("gpt-5", "gpt-5-mini", "gpt-5-nano"),
		model{window: 200_000, maxOutput: 100_000, cacheMin: 1024, reasons: true, thinks: true, efforts: effortsToHigh}.each("o3"),
		model{window: 1_047_576, maxOutput: 32_768, cacheMin: 1024}.each("gpt-4.1", "gpt-4.1-mini"),
		model{window: 128_000, maxOutput: 16_384, cacheMin: 1024}.each("gpt-4o", "gpt-4o-mini"),
		model{window: 8192}.each("text-embedding-3-small", "text-embedding-3-large"),
	)
}

func googleModels() []model {
	gemini := func(maxOutput int, efforts string, noPrefill bool) model {
		return model{window: 1 << 20, maxOutput: maxOutput, cacheMin: 4096, reasons: true, thinks: true, signs: true, efforts: efforts, noPrefill: noPrefill}
	}
	return slices.Concat(
		gemini(65_536, effortsToHigh+" xhigh", true).each("gemini-4-hydrogen"),
		gemini(32_768, effortsToHigh, true).each("gemini-4-carbon", "gemini-4-argon"),
		gemini(65_536, effortsToHigh, true).each("gemini-3.8-flash", "gemini-3.7-flash"),
		gemini(65_536, "minimal "+effortsToHigh, true).each("gemini-3.6-flash"),
		gemini(65_536, "minimal "+effortsToHigh, false).each("gemini-3.5-flash", "gemini-3.5-flash-lite", "gemini-3.1-flash-lite", "gemini-3-flash-preview"),
		gemini(65_536, effortsToHigh, false).each("gemini-3.1-pro-preview"),
		model{window: 1 << 20, maxOutput: 65_536, cacheMin: 2048, reasons: true, thinks: true}.each("gemini-2.5-pro", "gemini-2.5-flash", "gemini-2.5-flash-lite"),
		model{window: 2048}.each("gemini-embedding-001"),
	)
}

func deepSeekModels() []model {
	return model{window: 1 << 20, maxOutput: 393_216, cacheMin: 64, reasons: true, thinks: true, efforts: "low high max"}.
		each("deepseek-v4-flash", "deepseek-flash", "deepseek-v4-pro")
}

func groqModels() []model {
	return slices.Concat(
		model{window: 131_072, maxOutput: 65_536, cacheMin: 128, reasons: true, thinks: true, efforts: effortsToHigh}.each("openai/gpt-oss-120b", "openai/gpt-oss-20b"),
		model{window: 131_072, maxOutput: 16_384, reasons: true, thinks: true, efforts: "none default " + effortsToHigh}.each("qwen/qwen3.8-27b"),
		model{window: 131_072, maxOutput: 32_768}.each("llama-3.3-70b-versatile"),
	)
}

func mistralModels() []model {
	return slices.Concat(
		model{window: 1 << 20, maxOutput: 262_144, cacheMin: 64, reasons: true, efforts: "none " + effortsToHigh}.each("mistral-large-4"),
		model{window: 262_144, maxOutput: 262_144, cacheMin: 64, reasons: true, efforts: "none high"}.each("mistral-medium-2604", "mistral-small-2603"),
		model{window: 262_144, maxOutput: 262_144, cacheMin: 64}.each("mistral-large-2512", "ministral-14b-2512", "ministral-8b-2512"),
		model{window: 256_000, maxOutput: 8192, cacheMin: 64}.each("codestral-2508"),
		model{window: 8192}.each("mistral-embed"),
	)
}

func genericModel(id string) model {
	return model{id: id, window: 1_000_000, maxOutput: 128_000, cacheMin: 1024, reasons: true, claude: claudeUnknown}
}

// findModel returns the model called id, as configured changes it.
func (r *rules) findModel(id string, configured []Model) (model, bool) {
	m, found := genericModel(id), false
	if i := slices.IndexFunc(r.models, func(m model) bool { return m.isCalled(id) }); i >= 0 {
		m, found = r.models[i], true
	} else if i := slices.IndexFunc(r.families, func(m model) bool { return matches(m.id, id) }); i >= 0 {
		m, found = r.families[i], true
		m.id = id
		m.cacheMin = cmp.Or(m.cacheMin, 1024)
	}
	for _, c := range configured {
		if matches(c.ID, id) {
			found = found || c.ID != ""
			m.window = cmp.Or(c.ContextWindow, m.window)
			m.maxOutput = cmp.Or(c.MaxOutput, m.maxOutput)
			m.words = cmp.Or(c.Words, m.words)
			m.latency = cmp.Or(c.Latency, m.latency)
			m.pace = cmp.Or(c.Pace, m.pace)
		}
	}
	m.group = cmp.Or(m.group, m.id)
	return m, found
}

// isCalled reports whether id is m's own, or that with a date added.
func (m model) isCalled(id string) bool {
	date, ok := strings.CutPrefix(id, m.id)
	return ok && (date == "" || strings.HasPrefix(date, "-20") && len(date) >= len("-20260101"))
}

// listModels returns the provider's models, then those configured by name.
func (r *rules) listModels(configured []Model) []model {
	var ids []string
	for _, m := range r.models {
		ids = append(ids, m.id)
	}
	for _, c := range configured {
		if c.ID != "" && !strings.HasSuffix(c.ID, "*") && !slices.Contains(ids, c.ID) {
			ids = append(ids, c.ID)
		}
	}
	models := make([]model, len(ids))
	for i, id := range ids {
		models[i], _ = r.findModel(id, configured)
		models[i].id = id
	}
	return models
}

func (m model) takesEffort(effort string) bool { return m.efforts == "" || among(effort, m.efforts) }

// among reports whether word is in a list of words between spaces.
func among(word, list string) bool {
	for w := range strings.FieldsSeq(list) {
		if w == word {
			return true
		}
	}
	return false
}
