package simulator

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// chatRules are the ways in which Chat Completions differs between providers.
// Lists are words between spaces; empty ones and zero limits allow anything.
type chatRules struct {
	fields, messageFields, partFields string
	unknownStatus                     int // for a field that is not listed
	roles, parts                      string
	callID                            *regexp.Regexp
	maxTools, maxStops                int
	maxTemperature                    float64

	reasoningField  string // where replies carry thinking text, if anywhere
	needsReasoning  bool   // with tools, that field must come back
	reasoningRules  bool   // OpenAI's limits on the parameters of reasoning models
	signsCalls      bool   // calls carry Gemini's signatures, and are streamed whole
	mistral         bool   // its rules of order, its ids and its thinking chunks
	usageField      string // a stream's last choice has its usage here, unasked
	rendersTemplate bool   // llama.cpp: it parses the arguments of earlier calls, and ignores a named tool_choice
	hitAndMiss      bool   // usage has DeepSeek's cache fields
}

const chatFields = "model messages stream stream_options tools tool_choice parallel_tool_calls temperature top_p stop n " +
	"max_tokens response_format reasoning_effort frequency_penalty presence_penalty "

func openAIChat() chatRules {
	return chatRules{
		fields: chatFields + "max_completion_tokens seed user store metadata logit_bias logprobs top_logprobs modalities audio prediction " +
			"service_tier verbosity web_search_options functions function_call prompt_cache_key prompt_cache_retention prompt_cache_options safety_identifier moderation",
		roles: "system developer user assistant tool function", parts: "text image_url input_audio file refusal",
		callID: regexp.MustCompile(`^.{1,40}$`), maxTools: 128, maxStops: 4, maxTemperature: 2, reasoningRules: true,
	}
}

func googleChat() chatRules {
	return chatRules{fields: chatFields + "max_completion_tokens seed user extra_body service_tier", maxStops: 5, maxTemperature: 2, signsCalls: true}
}

func deepSeekChat() chatRules {
	return chatRules{
		roles: "system user assistant tool", parts: "text image_url", maxTools: 128, maxStops: 16, maxTemperature: 2,
		reasoningField: "reasoning_content", needsReasoning: true, usageField: "usage", hitAndMiss: true,
	}
}

func groqChat() chatRules {
	return chatRules{
		fields:        chatFields + "max_completion_tokens seed user service_tier reasoning_format include_reasoning",
		messageFields: "role content name tool_calls tool_call_id reasoning", partFields: "type text image_url",
		roles: "system developer user assistant tool", parts: "text image_url", maxTools: 128, maxStops: 4, maxTemperature: 2,
		reasoningField: "reasoning", usageField: "x_groq",
	}
}

func mistralChat() chatRules {
	return chatRules{
		fields:        chatFields + "random_seed safe_prompt prediction prompt_mode prompt_cache_key metadata",
		messageFields: "role content name tool_calls tool_call_id prefix", partFields: "type text image_url document_url document_name thinking closed",
		unknownStatus: http.StatusUnprocessableEntity,
		roles:         "system user assistant tool", parts: "text image_url document_url thinking",
		callID: regexp.MustCompile(`^[a-zA-Z0-9]{9}$`), maxTemperature: 1.5, mistral: true, usageField: "usage",
	}
}

func (r *reader) chatRequest(root *value) {
	rules := &r.rules.chat
	r.chatOnly(root, rules.fields)
	r.p.stream = root.get("stream").isTrue()
	r.p.streamUsage = root.get("stream_options").get("include_usage").isTrue()
	r.strictIf(!r.p.stream && root.get("stream_options") != nil, root.get("stream_options"), "The 'stream_options' parameter is only allowed when 'stream' is enabled.")
	r.p.cacheKey = root.get("prompt_cache_key").str()
	r.p.serial = root.get("parallel_tool_calls").isFalse()
	limit := root.get("max_completion_tokens", "max_tokens")
	r.within(limit, 1, float64(r.model.maxOutput))
	r.p.outputCap = max(0, int(limit.num()))
	r.within(root.get("temperature"), 0, cmp.Or(rules.maxTemperature, 2))
	r.atMost(root.get("stop"), rules.maxStops)
	r.atMost(root.get("tools"), rules.maxTools)
	for _, t := range r.elements(root.get("tools")) {
		r.chatTool(t)
	}
	r.openAIChoice(root.get("tool_choice"))
	if rules.rendersTemplate && r.p.forced != "" {
		r.p.choice = chooseAuto
		r.p.forced = ""
	}
	if format := root.get("response_format"); rules.reasoningRules {
		r.openAIFormat(format, format.get("json_schema"), root.get("messages"))
	}
	r.chatReasoning(root)
	r.chatHistory(r.need(root, "messages"))
}

func (r *reader) chatOnly(v *value, names string) {
	clean := r.refusal == nil
	r.only(v, names)
	if clean && r.refusal != nil {
		r.refusal.status = r.rules.chat.unknownStatus
	}
}

func (r *reader) atMost(v *value, most int) {
	r.strictIf(most > 0 && len(v.list()) > most, v,
		"Invalid '<path>': array too long. Expected an array with maximum length %d, but got an array with length %d instead.", most, len(v.list()))
}

func (r *reader) chatTool(t *value) {
	if t.get("type").str() == "custom" && r.rules.chat.reasoningRules {
		r.p.add("tool", t.get("custom").json())
		return
	}
	r.oneOf(r.need(t, "type"), "function")
	function := r.need(t, "function")
	name, schema := r.pattern(r.need(function, "name"), namePattern64), function.get("parameters")
	r.objectSchema(name, schema)
	if function.get("strict").isTrue() && r.rules.chat.reasoningRules {
		r.strictSchema(name, schema)
	}
	r.p.addTool(tool{name: name, schema: schema}, function.get("description").str())
}

// openAIChoice reads the tool_choice of Chat and of Responses.
func (r *reader) openAIChoice(choice *value) {
	switch name := cmp.Or(choice.get("function").get("name").str(), choice.get("name").str()); {
	case name != "":
		r.strictIf(r.p.find(name) == nil, choice, "Invalid value for '<path>': tool '%s' is not in 'tools'.", name)
		r.p.choice = chooseForced
		r.p.forced = name
	case choice.str() == "none":
		r.p.choice = chooseNone
	case among(choice.str(), "required any"):
		r.strictIf(len(r.p.tools) == 0, choice, "Invalid value for 'tool_choice': 'tool_choice' is only allowed when 'tools' are specified.")
		r.p.choice = chooseForced
	case choice.isString():
		r.oneOf(choice, "none auto required")
	}
}

// effort reads a reasoning effort, which decides whether the model thinks.
func (r *reader) effort(v *value) {
	r.refuseAs(http.StatusBadRequest, "unsupported_parameter", v != nil && !r.model.reasons && !r.rules.ownMessages, v, "Unsupported parameter: '<path>' is not supported with this model.")
	r.refuseAs(http.StatusBadRequest, "unsupported_value", v != nil && !r.model.takesEffort(v.str()), v,
		"Unsupported value: '<path>' does not support %s with this model. Supported values are: '%s'.", v.json(), strings.ReplaceAll(r.model.efforts, " ", "', '"))
	r.p.thinking = r.model.reasons && v.str() != "none" && (v != nil || r.model.thinks)
}

// noSampling holds OpenAI's rule that a model which is reasoning samples as it likes.
func (r *reader) noSampling(root *value) {
	for _, name := range []string{"temperature", "top_p"} {
		v := root.get(name)
		r.refuseAs(http.StatusBadRequest, "unsupported_parameter", r.p.thinking && v != nil && v.num() != 1, v, "Unsupported parameter: '<path>' is not supported with this model.")
	}
}

func (r *reader) chatReasoning(root *value) {
	rules := &r.rules.chat
	r.effort(root.get("reasoning_effort"))
	if kind := root.get("thinking").get("type"); kind != nil {
		r.oneOf(kind, r.model.switches)
		r.p.thinking = r.model.reasons && kind.str() != "disabled"
	}
	r.p.showThinking = rules.reasoningField != "" || rules.mistral
	r.strictIf(rules.needsReasoning && r.p.thinking && r.p.choice == chooseForced, root.get("tool_choice"), "Thinking mode does not support this tool_choice")
	if rules.reasoningRules && r.model.reasons {
		r.refuseAs(http.StatusBadRequest, "unsupported_parameter", root.get("max_tokens") != nil, root.get("max_tokens"),
			"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
		r.strictIf(r.model.noChatTools && r.p.thinking && len(r.p.tools) > 0, root.at("reasoning_effort"),
			"Function tools with reasoning_effort are not supported for %s in /v1/chat/completions. Please use /v1/responses instead.", r.Model)
		r.noSampling(root)
	}
}

func (r *reader) chatHistory(messages *value) {
	rules, list := &r.rules.chat, r.elements(messages)
	r.refuseIf(messages != nil && len(list) == 0, messages, "Invalid 'messages': empty array. Expected an array with minimum length 1.")
	lastUser := -1
	for i, message := range list {
		if message.get("role").str() == "user" {
			lastUser = i
		}
	}
	var open []string // calls that await results
	unanswered := func(at *value) {
		r.strictIf(len(open) > 0, at, "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages: %s", strings.Join(open, ", "))
	}
	previous := ""
	for i, message := range list {
		r.chatOnly(message, rules.messageFields)
		r.oneOf(r.need(message, "role"), rules.roles)
		role := message.get("role").str()
		lateSystem := role == "system" && among(previous, "assistant tool")
		userAfterTool := role == "user" && previous == "tool"
		r.strictIf(rules.mistral && (lateSystem || userAfterTool), message, "Unexpected role '%s' after role '%s'", role, previous)
		if role == "tool" {
			id := r.pattern(r.need(message, "tool_call_id"), rules.callID)
			r.strictIf(!slices.Contains(open, id), message, "Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls'.")
			open = slices.DeleteFunc(open, func(other string) bool { return other == id })
		} else {
			unanswered(message)
		}
		if role != "assistant" || message.get("tool_calls") == nil {
			r.need(message, "content")
		}
		r.chatContent(role, message.get("content"))
		if role == "assistant" {
			open = r.chatAssistant(message, i > lastUser)
		}
		previous = role
	}
	unanswered(messages)
	if previous == "assistant" {
		r.strictIf(rules.mistral && !list[len(list)-1].get("prefix").isTrue(), messages, "Expected last role User or Tool (or Assistant with prefix True) for serving but got assistant")
		r.strictIf(r.model.noPrefill, messages, "Requests ending with a model turn are not supported.")
	}
}

func (r *reader) chatContent(role string, content *value) {
	if content.isString() {
		r.p.add(role, content.str())
		return
	}
	for _, part := range r.elements(content) {
		r.chatOnly(part, r.rules.chat.partFields)
		r.oneOf(r.need(part, "type"), r.rules.chat.parts)
		switch kind := part.get("type").str(); kind {
		case "text":
			r.p.add(role, r.text(r.need(part, "text")))
		case "thinking", "refusal":
			r.p.add(kind, part.json())
		default:
			r.strictIf(role != "user", part, "Invalid '<path>'. Images and files are only allowed for messages with role 'user', but this message has role '%s'.", role)
			if image := part.get("image_url"); kind == "image_url" && !image.isString() {
				r.pattern(r.need(image, "url"), dataURLPattern)
			}
			r.p.addMedia(part.json())
		}
	}
}

// chatAssistant reads an assistant message's reasoning and calls, and returns
// the calls' ids.
func (r *reader) chatAssistant(message *value, inCurrentTurn bool) (ids []string) {
	rules, calls := &r.rules.chat, message.get("tool_calls")
	reasoning := message.get(rules.reasoningField)
	r.strictIf(rules.needsReasoning && r.p.thinking && len(r.p.tools) > 0 && reasoning == nil, message, "The `reasoning_content` in the thinking mode must be passed back to the API.")
	r.p.replayed = r.p.replayed || reasoning.str() != ""
	r.strictIf(calls != nil && len(calls.list()) == 0, calls, "Invalid '<path>': empty array. Expected an array with minimum length 1.")
	r.strictIf(rules.mistral && calls == nil && message.get("content").json() == `""`, message, "Assistant message must have either content or tool_calls, but not none.")
	for i, call := range r.elements(calls) {
		id := r.pattern(r.need(call, "id"), rules.callID)
		r.strictIf(slices.Contains(ids, id), call, "Duplicate tool call id '%s' in one message.", id)
		ids = append(ids, id)
		if custom := call.get("custom"); custom != nil {
			r.p.addCall(custom.get("name").str(), custom.get("input").str())
			continue
		}
		if rules.messageFields != "" {
			r.chatOnly(call, "id type function index")
		}
		function := r.need(call, "function")
		name := r.pattern(r.need(function, "name"), namePattern64)
		if rules.signsCalls {
			r.thoughtSignature(call, call.get("extra_content").get("google").get("thought_signature"), inCurrentTurn && i == 0)
		}
		arguments := r.text(r.need(function, "arguments"))
		if rules.rendersTemplate {
			_, err := parseJSON([]byte(arguments))
			r.refuseAs(http.StatusInternalServerError, "", err != nil, function, "Failed to parse tool call arguments as JSON")
		}
		r.p.addCall(name, arguments)
	}
	return ids
}
