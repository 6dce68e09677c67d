package profile

// The first row describes the newest models, so that one released tomorrow gets
// the strictest rules; the others go back in time.
var claudeRules = []ruleRow{
	{protocols: "messages", models: "claude", set: func(r *Rules) {
		r.Attribution = true
		r.Schemas = SchemaFlatRoot
		r.DefersTools = true
		r.DefaultOutput = 32000
		r.NoBlankText = true
		r.Thinking = ThinkingAdaptive
		r.ThinksByDefault = true
		r.Efforts = efforts("low medium high xhigh max")
		r.Choice = ChoiceNeverForced
		r.Sampling = SamplingNever
		r.Prefill = PrefillRefused
	}},
	{protocols: "messages", models: "claude-sonnet-5 claude-opus-5 claude-haiku-5 claude-opus-4", set: func(r *Rules) {
		r.Choice = ChoiceAny
		r.Disable = "disabled"
	}},
	{protocols: "messages", models: "claude-sonnet-5", set: func(r *Rules) { r.SystemTurns = Refused }},
	{protocols: "messages", models: "claude-fable-5", set: func(r *Rules) { r.Choice = ChoiceAny }},
	{protocols: "messages", models: "claude-sonnet-5-5 claude-sonnet-5-6 claude-opus-5-5 claude-opus-5-6 claude-fable-5-1 claude-fable-5-2", set: func(r *Rules) {
		r.Choice = ChoiceNeverForced
		r.Disable = ""
		r.SystemTurns = Unknown
	}},
	{protocols: "messages", models: "claude-sonnet-5-5", set: func(r *Rules) { r.Disable = "between_tools" }},
	{protocols: "messages", models: "claude-opus-4 claude-sonnet-4 claude-haiku-4 claude-3", set: func(r *Rules) {
		r.Thinking = ThinkingBudget
		r.ThinksByDefault = false
		r.Efforts = nil
		r.Disable = "disabled"
		r.Choice = ChoiceNotThinking
		r.Sampling = SamplingNotThinking
		r.OneSampler = true
		r.Prefill = PrefillPlain
		r.SystemTurns = Refused
		r.DefersTools = false
	}},
	{protocols: "messages", models: "claude-3", set: func(r *Rules) { r.DefaultOutput = 4096 }},
	{protocols: "messages", models: "claude-opus-4-6 claude-sonnet-4-6", set: func(r *Rules) {
		r.Thinking = ThinkingAdaptive
		r.Budgets = true
		r.Efforts = efforts("low medium high max")
		r.Choice = ChoiceAny
		r.Prefill = PrefillRefused
	}},
	{protocols: "messages", models: "claude-opus-4-7 claude-opus-4-8", set: func(r *Rules) {
		r.Thinking = ThinkingAdaptive
		r.Efforts = efforts("low medium high xhigh max")
		r.Choice = ChoiceAny
		r.Sampling = SamplingNever
		r.Prefill = PrefillRefused
	}},
	{protocols: "messages", models: "claude-opus-4-8", set: func(r *Rules) { r.SystemTurns = Unknown }},
	{profiles: "anthropic", protocols: "messages", set: func(r *Rules) {
		r.Attribution = true
		r.WebSearch = true
	}},
	{profiles: "anthropic", protocols: "messages", models: "claude-haiku-5-5 claude-sonnet-5-5 claude-opus-5-5 claude-fable-5-1 claude-fable-5-2", set: func(r *Rules) {
		r.BindsThinking = true
	}},
	{profiles: "anthropic", protocols: "chat", set: func(r *Rules) {
		r.CallIDs = IDRule{Word: true}
		r.Sampling = SamplingNever
		r.Prefill = PrefillRefused
	}},
	{profiles: "amazon-bedrock google-vertex", protocols: "messages", set: func(r *Rules) {
		r.NoMediaURLs = true
		r.RefusedBetas = cloudRefusedBetas
	}},
	{profiles: "google-vertex", protocols: "messages", set: func(r *Rules) { r.BodyVersion = "vertex-2023-10-16" }},

	// The hour needs no beta header. The clouds refuse it for their older models.
	{profiles: "anthropic azure amazon-bedrock google-vertex", protocols: "messages", models: "claude", set: func(r *Rules) { r.LongCache = true }},
	{profiles: "openrouter", protocols: "messages chat", models: "claude", set: func(r *Rules) { r.LongCache = true }},
	{profiles: "amazon-bedrock google-vertex", models: "claude-3", set: func(r *Rules) { r.LongCache = false }},
	{profiles: "amazon-bedrock", models: "claude-sonnet-4-2025 claude-opus-4-2025 claude-opus-4-1", set: func(r *Rules) { r.LongCache = false }},
}
