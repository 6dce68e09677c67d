package profile

var geminiRules = []ruleRow{
	{profiles: "google google-vertex", protocols: "gemini", set: func(r *Rules) { r.WebSearch = true }},
	{profiles: "google-vertex", protocols: "gemini", set: func(r *Rules) {
		r.NoCallIDs = true
		r.FlatCount = true
	}},
	{profiles: "google google-vertex", protocols: "chat", set: func(r *Rules) {
		r.Schemas = SchemaSubset
		r.LetterFirst = true
		r.NoParallelFlag = true
		r.NoPenalties = true
		r.Replay = ReplayRefused
		r.Prefill = PrefillRefused
		r.MaxStops = 5
		r.Thinking = ThinkingEffort
		r.Efforts = efforts("low medium high")
		r.SignedCalls = true
	}},
	{protocols: "gemini", set: func(r *Rules) {
		r.Thinking = ThinkingEffort
		r.ThinksByDefault = true
		r.Efforts = efforts("low high")
		r.SignedCalls = true
		r.NoPenalties = true
		r.Prefill = PrefillRefused
	}},
	{protocols: "gemini", models: "gemini-2-5", set: func(r *Rules) {
		r.Thinking = ThinkingBudget
		r.Efforts = nil
		r.MaxBudget = 24576
	}},
	{profiles: "google google-vertex", models: "gemini-1 gemini-2", set: func(r *Rules) { r.FormatAlone = true }},
	{protocols: "gemini", models: "gemini-2-5-flash", set: func(r *Rules) { r.Disable = "budget" }},
	{protocols: "gemini", models: "gemini-1 gemini-2-0 gemma", set: func(r *Rules) {
		r.Thinking = ThinkingNone
		r.ThinksByDefault = false
		r.SignedCalls = false
	}},
}
