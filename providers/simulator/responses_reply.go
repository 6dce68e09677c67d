package simulator

import (
	"cmp"
	"fmt"
)

// An outputItem is one item of a response, as it is announced and as it ends.
type outputItem struct {
	kind            partKind
	id, added, done string
	events          []itemEvent
}

// An itemEvent is one of the events between those two. Its name lacks the
// prefix "response.", and its fields lack those that every event has.
type itemEvent struct {
	name, fields string
	tokens       int
}

func (it *outputItem) event(name, format string, args ...any) {
	it.events = append(it.events, itemEvent{name: name, fields: fmt.Sprintf(format, args...)})
}

func (it *outputItem) deltas(name, before string, pieces []string) {
	for _, piece := range pieces {
		it.events = append(it.events, itemEvent{name + ".delta", before + `"delta":` + quote(piece), 1})
	}
}

func responsesWhole(x *exchange, r *reply) string {
	if x.route.compacts {
		return x.compaction(r)
	}
	id := x.responseID(r)
	whole := x.finishedResponse(id, r, x.outputItems(r))
	x.keep(id, r, whole, stream{})
	if x.prompt.background {
		return x.emptyResponse(id, "queued")
	}
	return whole
}

func responsesStream(x *exchange, r *reply, s *stream) {
	event := func(tokens int, name, fields string) {
		s.content(tokens, "response."+name, `{"type":"response.%s","sequence_number":%d,%s}`, name, len(s.frames), fields)
	}
	id, items := x.responseID(r), x.outputItems(r)
	begun := `"response":` + x.emptyResponse(id, "in_progress")
	event(0, "created", begun)
	event(0, "in_progress", begun)
	s.opening = len(s.frames)
	for i, it := range items {
		s.part(it.kind, func() {
			event(0, "output_item.added", fmt.Sprintf(`"output_index":%d,"item":%s`, i, it.added))
			for _, e := range it.events {
				event(e.tokens, e.name, fmt.Sprintf(`"item_id":%q,"output_index":%d,%s`, it.id, i, e.fields))
			}
			event(0, "output_item.done", fmt.Sprintf(`"output_index":%d,"item":%s`, i, it.done))
		})
	}
	whole := x.finishedResponse(id, r, items)
	event(0, r.ending("completed", "completed", "incomplete"), `"response":`+whole)
	x.keep(id, r, whole, *s)
}

func responsesFailure(x *exchange, r *refusal, sent int) frame {
	failure := fmt.Sprintf(`{"code":%s,"message":%s}`, quote(cmp.Or(r.code, "server_error")), quote(r.message))
	if x.fault.Body != "" {
		return frame{name: "error", data: x.fault.Body}
	}
	response := x.response(newID("resp_", 50), "failed", `"error":`+failure+`,"output":[],"usage":null`)
	return frame{name: "response.failed", data: fmt.Sprintf(`{"type":"response.failed","sequence_number":%d,"response":%s}`, sent, response)}
}

func (x *exchange) responseID(r *reply) string {
	if !x.prompt.store {
		return x.sign(formResponseID, "", 0, 0)
	}
	return x.sign(formResponseID, "", uint32(max(1, r.usage.prompt()+r.usage.Output)), uint32(x.prompt.calls+len(r.calls)))
}

func (x *exchange) response(id, status, rest string) string {
	return fmt.Sprintf(`{"id":%q,"object":"response","created_at":%d,"status":%q,"model":%s,"store":%t,%s,%s}`,
		id, x.Time.Unix(), status, quote(x.Model), x.prompt.store, x.prompt.settings, rest+cmp.Or(x.servedTier(), `,"service_tier":"default"`))
}

func (x *exchange) emptyResponse(id, status string) string {
	return x.response(id, status, `"completed_at":null,"error":null,"incomplete_details":null,"output":[],"usage":null`)
}

func (x *exchange) finishedResponse(id string, r *reply, items []outputItem) string {
	var output []string
	for _, it := range items {
		output = append(output, it.done)
	}
	return x.response(id, r.ending("completed", "completed", "incomplete"), fmt.Sprintf(
		`"completed_at":%d,"error":null,"incomplete_details":%s,"output":%s,"usage":%s`,
		x.Time.Unix(), r.ending("null", "null", `{"reason":"max_output_tokens"}`), array(output), x.responsesUsage(r)))
}

func (x *exchange) responsesUsage(r *reply) string {
	u := r.usage
	return fmt.Sprintf(`{"input_tokens":%d,"input_tokens_details":%s,"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":%d},"total_tokens":%d%s}`,
		u.prompt(), x.cacheDetails(u), u.Output, u.Reasoning, u.prompt()+u.Output, r.bill.cost())
}

func (x *exchange) outputItems(r *reply) []outputItem {
	var items []outputItem
	if len(r.thinking) > 0 {
		items = append(items, x.reasoningItem(x.thought(r)))
	}
	items = append(items, r.searchItems()...)
	if len(r.text) > 0 {
		items = append(items, messageItem(r.text, r.ending("final_answer", "commentary", "final_answer")))
	}
	for _, call := range r.calls {
		items = append(items, callItem(call))
	}
	return items
}

func (x *exchange) reasoningItem(thought []string) outputItem {
	var stored uint32
	if x.prompt.store {
		stored = 1
	}
	it := outputItem{kind: thinkingPart, id: x.sign(formReasoningID, "", stored, 0)}
	const item = `{"id":%q,"type":"reasoning","summary":[%s]%s}`
	summary, rest := "", ""
	switch text := joined(thought); {
	case x.rules.strict && !x.rules.ownResponses: // open models give their raw reasoning
		it.deltas("reasoning_text", `"content_index":0,`, thought)
		it.event("reasoning_text.done", `"content_index":0,"text":%s`, text)
		rest = `,"content":[{"type":"reasoning_text","text":` + text + `}]`
	case len(thought) > 0:
		summary = `{"type":"summary_text","text":` + text + `}`
		it.event("reasoning_summary_part.added", `"summary_index":0,"part":{"type":"summary_text","text":""}`)
		it.deltas("reasoning_summary_text", `"summary_index":0,`, thought)
		it.event("reasoning_summary_text.done", `"summary_index":0,"text":%s`, text)
		it.event("reasoning_summary_part.done", `"summary_index":0,"part":%s`, summary)
	}
	if x.prompt.encrypt {
		rest = `,"encrypted_content":` + quote(x.sign(formEncrypted, "", 0, 0))
	}
	it.added = fmt.Sprintf(item, it.id, "", "")
	it.done = fmt.Sprintf(item, it.id, summary, rest)
	return it
}

func messageItem(text []string, phase string) outputItem {
	it := outputItem{kind: textPart, id: newID("msg_", 50)}
	const item, part = `{"id":%q,"type":"message","status":%q,"role":"assistant","phase":%q,"content":[%s]}`, `{"type":"output_text","annotations":[],"text":%s}`
	whole := fmt.Sprintf(part, joined(text))
	it.added = fmt.Sprintf(item, it.id, "in_progress", phase, "")
	it.done = fmt.Sprintf(item, it.id, "completed", phase, whole)
	it.event("content_part.added", `"content_index":0,"part":`+part, `""`)
	it.deltas("output_text", `"content_index":0,`, text)
	it.event("output_text.done", `"content_index":0,"text":%s`, joined(text))
	it.event("content_part.done", `"content_index":0,"part":%s`, whole)
	return it
}

func callItem(call toolCall) outputItem {
	callID := newID("call_", 24)
	if call.tool.form == formSearch {
		id := newID("tsc_", 50)
		item := fmt.Sprintf(`{"id":%q,"type":"tool_search_call","status":"completed","execution":"client","call_id":%q,"arguments":%s}`, id, callID, call.input)
		return outputItem{kind: callPart, id: id, added: item, done: item}
	}
	prefix, kind, field := "fc_", "function_call", "arguments"
	if call.tool.form == formFreeText {
		prefix, kind, field = "ctc_", "custom_tool_call", "input"
	}
	name := `"name":` + quote(call.tool.name)
	if call.tool.namespace != "" {
		name += `,"namespace":` + quote(call.tool.namespace)
	}
	it := outputItem{kind: callPart, id: newID(prefix, 50)}
	const item = `{"id":%q,"type":%q,"status":%q,"call_id":%q,%s,%q:%s}`
	it.added = fmt.Sprintf(item, it.id, kind, "in_progress", callID, name, field, `""`)
	it.done = fmt.Sprintf(item, it.id, kind, "completed", callID, name, field, quote(call.input))
	it.deltas(kind+"_"+field, "", call.pieces)
	it.event(kind+"_"+field+".done", `%q:%s`, field, quote(call.input))
	return it
}
