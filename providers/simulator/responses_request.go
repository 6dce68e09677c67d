package simulator

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const createFields = "model input instructions tools tool_choice parallel_tool_calls reasoning text store stream stream_options include " +
	"max_output_tokens max_tool_calls temperature top_p top_logprobs previous_response_id conversation background metadata user truncation " +
	"service_tier safety_identifier prompt prompt_cache_key prompt_cache_retention prompt_cache_options client_metadata context_management moderation " +
	"access_programs background_options image"

var responsesCallID = regexp.MustCompile(`^.{1,64}$`)

// A responsesReader holds what the rules of Responses need to remember.
type responsesReader struct {
	*reader
	continued bool     // from a stored response, whose calls are not in the input
	open      []string // calls that await results
}

func (r *reader) responsesRequest(root *value) {
	own := r.rules.ownResponses
	if own {
		r.only(root, r.responsesFields())
	}
	p := r.p
	p.stream, p.serial, p.cacheKey = root.get("stream").isTrue(), root.get("parallel_tool_calls").isFalse(), root.get("prompt_cache_key").str()
	p.store = (own || !r.rules.strict) && !root.get("store").isFalse()
	p.background = (own || !r.rules.strict) && root.get("background").isTrue()
	p.store = p.store || p.background
	p.settings = echoed(root)
	p.encrypt = (own || !r.rules.strict) && slices.ContainsFunc(root.get("include").list(), func(v *value) bool { return v.str() == "reasoning.encrypted_content" })
	r.within(root.get("max_output_tokens"), 16, float64(r.model.maxOutput))
	p.outputCap = max(0, int(root.get("max_output_tokens").num()))
	r.within(root.get("temperature"), 0, 2)
	r.effort(root.get("reasoning").get("effort"))
	p.showThinking = !own || root.get("reasoning").get("summary") != nil
	if own {
		r.noSampling(root)
		r.strictIf(len(p.cacheKey) > 64, root.get("prompt_cache_key"), "Invalid '<path>': string too long. Expected a string with maximum length 64.")
		r.openAIFormat(root.get("text").get("format"), root.get("text").get("format"), root.get("input"))
		summary := root.get("reasoning").get("summary")
		r.refuseAs(http.StatusBadRequest, "unsupported_value", r.unverified && summary != nil, summary, "Your organization must be verified to generate reasoning summaries.")
	}

	items := &responsesReader{reader: r}
	items.previous(root.get("previous_response_id"))
	items.tools(root.get("tools"), "")
	if instructions := root.get("instructions"); instructions != nil {
		p.add("system", r.text(instructions))
	}
	if !items.continued {
		r.need(root, "input")
	}
	if input := root.get("input"); input.isString() {
		p.input = []*value{input}
		p.add("user", input.str())
	} else {
		p.input = r.elements(input)
		for _, item := range p.input {
			items.item(item)
		}
	}
	r.strictIf(len(items.open) > 0, root.get("input"), "No tool output found for function call %s.", strings.Join(items.open, ", "))
	r.openAIChoice(root.get("tool_choice"))
}

// previous reads the id of a stored response, which holds that response's size
// and its count of calls.
func (r *responsesReader) previous(id *value) {
	if id == nil {
		return
	}
	s, issued, own := r.verify(formResponseID, id.str(), "")
	if found := issued && own && s.A > 0 && !r.store.wasDeleted(id.str()); !found && r.refusal == nil {
		r.refuseIf(true, id, "Previous response with id '%s' not found.", id.str())
		r.refusal.code = "previous_response_not_found"
	}
	r.continued = true
	r.p.previousTokens = int64(s.A)
	r.p.calls = int(s.B)
}

func (r *responsesReader) tools(tools *value, namespace string) {
	own := r.rules.ownResponses
	for _, t := range r.elements(tools) {
		kind := r.text(r.need(t, "type"))
		r.strictIf(!own && !among(kind, "function web_search"), t.get("type"), "Tool type '%s' is not supported.", kind)
		switch kind {
		case "function":
			name, schema := r.pattern(r.need(t, "name"), namePattern128), t.get("parameters")
			r.objectSchema(name, schema)
			if own && t.get("strict").isTrue() {
				r.strictSchema(name, schema)
			}
			if own {
				r.only(t, "type name description parameters strict defer_loading allowed_callers output_schema async")
			}
			r.p.addTool(tool{name: name, namespace: namespace, schema: schema}, t.get("description").str())
		case "custom":
			r.p.addTool(tool{name: r.pattern(r.need(t, "name"), namePattern128), namespace: namespace, form: formFreeText}, t.get("description").str())
		case "namespace":
			r.tools(r.need(t, "tools"), r.pattern(r.need(t, "name"), namePattern128))
		case "tool_search":
			r.p.addTool(tool{name: kind, form: formSearch, schema: t.get("parameters")}, t.get("description").str())
		default:
			r.p.add("tool", kind)
			r.p.searches = r.p.searches || strings.HasPrefix(kind, "web_search")
		}
	}
}

func (r *responsesReader) item(item *value) {
	kind := item.get("type").str()
	r.strictIf(!r.rules.ownResponses && kind != "" && !among(kind, "message reasoning function_call function_call_output"), item.get("type"), "Input item type '%s' is not supported.", kind)
	switch kind {
	case "", "message":
		r.idBegins(item, "msg")
		r.oneOf(item.get("phase"), "commentary final_answer")
		r.oneOf(r.need(item, "role"), "user assistant system developer")
		r.content(item.get("role").str(), r.need(item, "content"))
	case "function_call":
		r.idBegins(item, "fc")
		r.call(item, r.pattern(r.need(item, "name"), namePattern128), r.text(r.need(item, "arguments")))
	case "custom_tool_call":
		r.idBegins(item, "ctc")
		r.call(item, r.pattern(r.need(item, "name"), namePattern128), r.text(r.need(item, "input")))
	case "tool_search_call":
		r.call(item, kind, item.get("arguments").json())
	case "function_call_output", "custom_tool_call_output":
		r.result(item)
		r.content("result", r.need(item, "output"))
	case "tool_search_output":
		r.result(item)
		r.tools(item.get("tools"), "")
	case "additional_tools":
		r.tools(r.need(item, "tools"), "")
	case "agent_message":
		for _, part := range r.elements(item.get("content")) {
			sealed := part.get("encrypted_content")
			r.refuseAs(http.StatusBadRequest, "invalid_encrypted_content", sealed != nil && !strings.HasPrefix(sealed.str(), "gAAAAA"), nil, "The encrypted content could not be verified.")
		}
		r.p.add("user", item.get("content").json())
	case "reasoning":
		r.reasoning(item)
	case "compaction":
		_, issued, mine := r.verify(formEncrypted, item.get("encrypted_content").str(), "")
		r.refuseAs(http.StatusBadRequest, "invalid_encrypted_content", issued && !mine, nil, "The encrypted content could not be verified. Reason: Encrypted content organization_id did not match the target organization.")
		r.p.add(kind, item.json())
	default:
		known := strings.Contains(kind, "_call") || strings.HasPrefix(kind, "mcp_") || strings.HasPrefix(kind, "compaction") || kind == "item_reference"
		r.strictIf(!known, item.get("type"), "Invalid value: '%s'. It is not a type of input item.", kind)
		r.p.add(kind, item.json())
	}
}

func (r *responsesReader) idBegins(item *value, prefix string) {
	if id := item.get("id"); id != nil && r.rules.ownResponses {
		r.refuseIf(!strings.HasPrefix(id.str(), prefix), id, "Invalid '<path>': '%s'. Expected an ID that begins with '%s'.", id.str(), prefix)
		r.pattern(id, responsesCallID)
	}
}

func (r *responsesReader) call(item *value, name, input string) {
	r.open = append(r.open, r.pattern(r.need(item, "call_id"), responsesCallID))
	r.p.addCall(name, input)
}

func (r *responsesReader) result(item *value) {
	id := r.pattern(r.need(item, "call_id"), responsesCallID)
	r.strictIf(!r.continued && !slices.Contains(r.open, id), item, "No tool call found for function call output with call_id %s.", id)
	r.open = slices.DeleteFunc(r.open, func(other string) bool { return other == id })
}

func (r *responsesReader) content(role string, content *value) {
	if content.isString() {
		r.p.add(role, content.str())
		return
	}
	kinds := "input_text input_image input_file"
	if role == "assistant" {
		kinds = "output_text refusal"
	}
	for _, part := range r.elements(content) {
		r.oneOf(r.need(part, "type"), kinds)
		r.strictIf(part.get("cache_control") != nil, part.get("cache_control"), "%s", r.format.unknown)
		switch part.get("type").str() {
		case "input_image", "input_file":
			r.pattern(part.get("image_url"), dataURLPattern)
			r.p.addMedia(part.json())
		case "refusal":
			r.p.add(role, part.get("refusal").str())
		default:
			r.p.add(role, r.text(r.need(part, "text")))
		}
	}
}

func (r *responsesReader) reasoning(item *value) {
	own, encrypted, id := r.rules.ownResponses, item.get("encrypted_content"), item.get("id")
	r.idBegins(item, "rs")
	if own {
		r.need(item, "summary")
		r.refuseIf(len(item.get("content").list()) > 0, item.get("content"), "Invalid '<path>': array too long. Expected an array with maximum length 0.")
	}
	if encrypted != nil {
		_, issued, mine := r.verify(formEncrypted, encrypted.str(), "")
		r.refuseAs(http.StatusBadRequest, "invalid_encrypted_content", !issued, nil, "The encrypted content could not be verified. Reason: Encrypted content could not be decrypted or parsed.")
		r.refuseAs(http.StatusBadRequest, "invalid_encrypted_content", !mine, nil, "The encrypted content could not be verified. Reason: Encrypted content organization_id did not match the target organization.")
	} else if own {
		s, _, mine := r.verify(formReasoningID, id.str(), "")
		r.refuseAs(http.StatusNotFound, "", !mine || s.A == 0, item.parent, "Item with id '%s' not found. Items are not persisted when `store` is set to false.", id.str())
	}
	r.p.add("reasoning", item.get("summary").json())
}
