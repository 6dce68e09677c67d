package profile

import "strings"

const (
	openAIHosts = "openai azure amazon-bedrock"
	// gptFamilies are OpenAI's own. A cloud has other labs' models too, and deployments of any name.
	gptFamilies = "gpt chatgpt codex o1 o3 o4"
)

func gptRules(r *Rules) {
	r.SystemTurns = Accepted
	r.Developer = Accepted
	r.Prefill = PrefillRefused
	r.Schemas = SchemaFlatRoot
	r.CacheKey = true
	r.Thinking = ThinkingEffort
	r.ThinksByDefault = true
	r.Efforts = efforts("low medium high")
	r.Sampling = SamplingNotThinking
}

func gptChatRules(r *Rules) {
	r.OutputField = "max_completion_tokens"
	r.CallIDs = IDRule{Max: 40}
	r.MaxTools = 128
	r.MaxStops = 4
	r.Replay = ReplayRefused
	r.FreeformTools = true
}

var openAIRules = []ruleRow{
	{profiles: "openai", protocols: "chat responses", set: gptRules},
	{profiles: "openai", protocols: "chat", set: gptChatRules},
	{profiles: "azure amazon-bedrock", protocols: "chat responses", models: gptFamilies, set: gptRules},
	{profiles: "azure amazon-bedrock", protocols: "chat", models: gptFamilies, set: gptChatRules},
	{profiles: "openai azure", protocols: "chat responses", set: func(r *Rules) {
		r.ServiceTiers = strings.Fields("default flex scale priority fast ultrafast")
	}},
	{profiles: "openai", protocols: "responses", set: func(r *Rules) { r.WebSearch = true }},
	{profiles: openAIHosts, models: "gpt-5 gpt-6 gpt-7 o1 o3 o4", set: func(r *Rules) {
		r.MaxStops = -1
		r.NoPenalties = true
	}},
	{profiles: openAIHosts, models: "gpt-5 gpt-6 gpt-7", set: func(r *Rules) { r.Verbosity = true }},
	{profiles: openAIHosts, models: "gpt-5-3-codex gpt-5-2-codex gpt-5-1-codex gpt-5-codex", set: func(r *Rules) { r.Verbosity = false }},
	{profiles: openAIHosts, models: "gpt-5-1 gpt-5-2 gpt-5-3 gpt-5-4", set: func(r *Rules) { r.ThinksByDefault = false }},
	{profiles: openAIHosts, models: "gpt-5-1 gpt-5-2 gpt-5-3 gpt-5-4 gpt-5-5 gpt-5-6", set: func(r *Rules) {
		r.Efforts = efforts("none low medium high")
	}},
	{profiles: openAIHosts, protocols: "chat", models: "gpt-5-4 gpt-5-5 gpt-5-6 gpt-6 gpt-7", set: func(r *Rules) {
		r.ToolsNeed = Responses
	}},
	{profiles: openAIHosts, models: "gpt-3 gpt-4 gpt-5-1 gpt-5-2 gpt-5-3 gpt-5-mini gpt-5-nano gpt-oss o1 o3 o4", set: func(r *Rules) {
		r.PlainTools = true
	}},
	{profiles: openAIHosts + " openrouter", models: "gpt-5-3-codex gpt-5-4 gpt-5-5 gpt-5-6 gpt-6 gpt-7", set: func(r *Rules) { r.Phases = true }},
	{profiles: openAIHosts, models: "gpt-3 gpt-4 chatgpt", set: func(r *Rules) {
		r.Thinking = ThinkingNone
		r.ThinksByDefault = false
		r.Efforts = nil
	}},
}
