package profile

import "strings"

// labRules are those of the other labs, and of resellers and local servers.
var labRules = []ruleRow{
	// Other labs imitate the core of these two protocols, and some answer to Claude's names.
	{profiles: "deepseek moonshotai alibaba zai minimax xai groq ollama vllm llama.cpp", protocols: "messages responses", set: func(r *Rules) {
		r.Basic = true
		r.Attribution = false
		r.DefersTools = false
	}},

	{profiles: "groq", set: func(r *Rules) {
		r.Thinking = ThinkingEffort
		r.MaxTools = 128
		r.NoPenalties = true
		r.SharedWindow = true
	}},
	{profiles: "groq", protocols: "chat", set: func(r *Rules) {
		r.Closed = true
		r.FormatAlone = true
		r.Fields = strings.Fields("user service_tier reasoning_format include_reasoning search_settings citation_options documents")
		r.OutputField = "max_completion_tokens"
		r.MaxStops = 4
		r.Replay = ReplayRefused
	}},
	{profiles: "groq", models: "gpt-oss", set: func(r *Rules) { r.Efforts = efforts("low medium high") }},

	{profiles: "deepseek", set: func(r *Rules) {
		r.ThinksByDefault = true
		r.Choice = ChoiceNotThinking
		r.Replay = ReplayRequired
		r.MaxTools = 128
		r.JSONObjectOnly = true
		r.Disable = "disabled"
		r.Efforts = efforts("low high max")
	}},
	{profiles: "deepseek", protocols: "chat", set: func(r *Rules) {
		r.Thinking = ThinkingSwitch
		r.MaxStops = 16
		r.Prefill = PrefillRefused
	}},
	{profiles: "deepseek", protocols: "responses", set: func(r *Rules) {
		r.Thinking = ThinkingEffort
		r.Efforts = efforts("none low high max")
	}},

	{profiles: "xai", set: func(r *Rules) {
		r.Thinking = ThinkingEffort
		r.ThinksByDefault = true
		r.NoPenalties = true
		r.MaxStops = -1
	}},
	{profiles: "xai", protocols: "chat", set: func(r *Rules) {
		r.OutputField = "max_completion_tokens"
		r.ReasoningApart = true
	}},
	{profiles: "xai", protocols: "responses", set: func(r *Rules) {
		r.WebSearch = true
		r.CacheKey = true
	}},

	{profiles: "mistral", set: func(r *Rules) {
		r.Closed = true
		r.UsageUnasked = true
		r.Fields = strings.Fields("random_seed safe_prompt prediction prompt_mode metadata")
		r.CallIDs = IDRule{Max: 9, Alphanum: true}
		r.Alternate = true
		r.Prefill = PrefillPrefix
		r.SeedField = "random_seed"
		r.MaxTemperature = 1.5
		r.CacheKey = true
		r.SharedWindow = true
		r.Thinking = ThinkingEffort
		r.ReasoningChunks = true
		r.DocumentURLParts = true
	}},

	{profiles: "moonshotai", set: func(r *Rules) {
		// With no cap, the model's own is charged to the rate limit.
		r.DefaultOutput = 32000
		r.SharedWindow = true
		r.Sampling = SamplingNever
		r.NoPenalties = true
		r.Schemas = SchemaTyped
		r.NoMediaURLs = true
		r.ThinksByDefault = true
		r.Choice = ChoiceNotThinking
		r.Replay = ReplayRequired
		r.Disable = "disabled"
	}},
	{profiles: "moonshotai", protocols: "chat", set: func(r *Rules) {
		r.OutputField = "max_completion_tokens"
		r.MaxStops = 5
		r.CacheKey = true
		r.Prefill = PrefillPartial
		r.Thinking = ThinkingSwitch
	}},
	{profiles: "moonshotai", models: "kimi-k3 kimi-k2-7", set: func(r *Rules) {
		r.Thinking = ThinkingEffort
		r.Disable = ""
		r.Choice = ChoiceNeverForced
	}},

	{profiles: "alibaba", protocols: "chat", set: func(r *Rules) {
		r.Thinking = ThinkingFlag
		r.ThinksByDefault = true
		r.Disable = "disabled"
		r.Choice = ChoiceNotThinking
		r.Prefill = PrefillPartial
		r.JSONObjectOnly = true
		r.MaxToolName = 64
	}},
	{profiles: "alibaba", models: "qwen3-8", set: func(r *Rules) { r.Efforts = efforts("low medium xhigh") }},

	{profiles: "zai", set: func(r *Rules) {
		r.Choice = ChoiceAutoOnly
		r.JSONObjectOnly = true
		r.MaxTemperature = 1
	}},
	{profiles: "zai", protocols: "chat", set: func(r *Rules) {
		r.Thinking = ThinkingSwitch
		r.ThinksByDefault = true
		r.Disable = "disabled"
		r.Prefill = PrefillRefused
		r.NoParallelFlag = true
	}},
	{profiles: "zai", models: "glm-5-3", set: func(r *Rules) {
		r.Disable = ""
		r.Efforts = efforts("low high max")
	}},

	{profiles: "minimax", set: func(r *Rules) {
		r.MinTemperature = 0.01
		r.MaxTemperature = 1
	}},
	{profiles: "minimax", protocols: "chat", set: func(r *Rules) {
		r.OutputField = "max_completion_tokens"
		r.Thinking = ThinkingEffort
		r.ThinkTags = true
	}},
	{profiles: "minimax", protocols: "messages chat", models: "minimax-m3", set: func(r *Rules) {
		r.Thinking = ThinkingAdaptive
		r.Disable = "disabled"
	}},
	{profiles: "minimax", models: "minimax-m3-1", set: func(r *Rules) {
		r.Disable = ""
		r.ThinksByDefault = true
		r.Efforts = efforts("low medium high xhigh max")
	}},

	{profiles: "cohere", set: func(r *Rules) {
		r.Thinking = ThinkingEffort
		r.ThinksByDefault = true
		r.Efforts = efforts("none high")
	}},

	{profiles: "openrouter", set: func(r *Rules) { r.StatesCost = true }},
	{profiles: "openrouter", protocols: "chat", set: func(r *Rules) {
		r.Thinking = ThinkingObject
		r.Disable = "disabled"
	}},
	{profiles: "openrouter", protocols: "chat", models: "claude", set: func(r *Rules) {
		r.CacheMarkers = Accepted
		r.CallIDs = IDRule{Word: true}
	}},

	// A local model is asked to reason only at efforts that the catalog lists for it.
	{profiles: "ollama vllm llama.cpp", protocols: "chat responses", set: func(r *Rules) { r.Thinking = ThinkingEffort }},
	{profiles: "vllm", set: func(r *Rules) { r.SharedWindow = true }},
	{profiles: "llama.cpp", set: func(r *Rules) { r.NoNamedChoice = true }},
	{profiles: "ollama", set: func(r *Rules) {
		r.Truncates = true
		r.Choice = ChoiceAutoOnly
		r.NoMediaURLs = true
		r.ReplayField = "reasoning"
	}},
}
