package profile

import (
	"slices"
	"strings"
)

// ruleTable says what each provider and model accepts. Each lab's rows are in a file beside this one.
// Later rows refine earlier ones. Where a provider's behaviour is not certain,
// a row takes the course that works either way.
var ruleTable = slices.Concat(protocolRules, claudeRules, openAIRules, geminiRules, labRules)

// A ruleRow adjusts the rules wherever all of its lists match. An empty list matches anything.
type ruleRow struct {
	profiles, protocols string // names, set apart by spaces
	models              string // prefixes of a family name, likewise
	set                 func(*Rules)
}

func (row ruleRow) matches(profile, protocol, id string) bool {
	listed := func(list string, match func(string) bool) bool {
		return list == "" || slices.ContainsFunc(strings.Fields(list), match)
	}
	return listed(row.profiles, func(name string) bool { return name == profile }) &&
		listed(row.protocols, func(name string) bool { return name == protocol }) &&
		listed(row.models, func(prefix string) bool { return strings.HasPrefix(id, prefix) })
}

var protocolRules = []ruleRow{
	{protocols: "messages", set: func(r *Rules) {
		r.CallIDs = IDRule{Word: true}
		r.DefaultOutput = 8192
		r.MaxTemperature = 1
	}},
	{protocols: "responses", set: func(r *Rules) {
		r.CallIDs = IDRule{Max: 64}
		r.SystemTurns = Accepted
		r.MaxStops = -1
	}},
	{protocols: "gemini", set: func(r *Rules) {
		r.LetterFirst = true
		r.NoParallelFlag = true
		r.MaxStops = 5
	}},

	{profiles: "deepseek moonshotai alibaba minimax groq ollama vllm llama.cpp", protocols: "responses", set: func(r *Rules) {
		r.NoEncryption = true
		r.SystemTurns = Unknown
	}},
	{profiles: "openrouter", protocols: "responses", set: func(r *Rules) { r.Basic = true }},
	{profiles: "openai azure google google-vertex groq deepseek xai mistral moonshotai zai minimax", protocols: "chat", set: func(r *Rules) {
		r.CacheMarkers = Refused
		r.MaxToolName = 64
	}},
	{profiles: "deepseek mistral moonshotai alibaba zai minimax xai groq ollama", protocols: "chat", set: func(r *Rules) {
		r.Developer = Refused
	}},
	// A deployment is asked to reason only at efforts that are known for its model.
	{profiles: "azure amazon-bedrock", protocols: "chat", set: func(r *Rules) { r.Thinking = ThinkingEffort }},
	{profiles: "amazon-bedrock", protocols: "chat", set: func(r *Rules) { r.Efforts = efforts("low medium high") }},
	{profiles: "azure", protocols: "chat", models: "deepseek kimi qwen glm grok mistral", set: func(r *Rules) { r.Developer = Refused }},
	{profiles: "azure", protocols: "chat", models: "deepseek-v4", set: func(r *Rules) {
		r.Efforts = efforts("low high max")
		r.Replay = ReplayRequired
	}},
	{profiles: "deepseek moonshotai alibaba zai minimax groq ollama vllm llama.cpp", set: func(r *Rules) {
		r.NoDocuments = true
	}},
	{profiles: "anthropic google deepseek moonshotai alibaba zai minimax cohere ollama vllm llama.cpp", set: func(r *Rules) { r.IgnoresSearch = true }},
}

func efforts(list string) []string { return strings.Fields(list) }
