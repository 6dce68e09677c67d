package simulator

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

const messagesFields = "model messages max_tokens system tools tool_choice thinking stream metadata stop_sequences temperature top_p top_k " +
	"output_config output_format service_tier speed container cache_control context_management mcp_servers inference_geo safeguards " +
	"diagnostics fallbacks fallback_credit_token billing_policy compaction thread"

var anthropicCallID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

// A messagesReader holds what the rules of Messages need to remember.
type messagesReader struct {
	*reader
	marks     []time.Duration // cache breakpoints
	callIDs   map[string]bool
	dropStale bool // drop a thinking block whose prefix has changed
}

func (r *reader) messagesRequest(root *value) {
	m := &messagesReader{reader: r, callIDs: map[string]bool{}}
	r.p.stream = root.get("stream").isTrue() || r.route.stream
	if r.route.op == opGenerate {
		limit := r.need(root, "max_tokens")
		r.refuseIf(limit != nil && (!limit.isInteger() || limit.num() < 0), limit, "Input should be a valid integer")
		r.strictIf(int(limit.num()) > r.model.maxOutput, limit, "%s > %d, which is the maximum allowed number of output tokens for %s", limit.json(), r.model.maxOutput, r.Model)
		r.p.outputCap = int(limit.num())
		r.p.warmOnly = limit.json() == "0"
	}
	for _, t := range r.elements(root.get("tools")) {
		m.tool(t)
	}
	m.toolChoice(root.get("tool_choice"))
	m.thinkingMode(root)
	if r.rules.ownMessages {
		m.anthropicRules(root)
		r.p.verdicts = asksForVerdicts(root)
	}
	m.content("system", root.get("system"))
	m.history(r.need(root, "messages"), root.get("thinking").get("type").str() == "enabled")
	m.mark(root)
	m.ownIf(len(m.marks) > 4, nil, "A maximum of 4 blocks with cache_control may be provided. Found %d.", len(m.marks))
	m.ownIf(!slices.IsSortedFunc(m.marks, func(a, b time.Duration) int { return int((b - a).Minutes()) }), nil,
		"a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block")
}

// ownIf is refuseIf for rules that only Anthropic holds.
func (m *messagesReader) ownIf(broken bool, v *value, format string, args ...any) {
	m.refuseIf(broken && m.rules.ownMessages, v, format, args...)
}

func (m *messagesReader) ownOnly(v *value, names string) {
	if m.rules.ownMessages {
		m.only(v, names)
	}
}

func (m *messagesReader) tool(t *value) {
	if kind := t.get("type").str(); kind != "" && kind != "custom" {
		m.ownIf(!strings.Contains(kind, "_20") && !strings.HasSuffix(kind, "_toolset"), t.get("type"), "Input tag '%s' does not match any of the expected tags", kind)
		m.p.add("tool", kind)
		m.p.searches = m.p.searches || strings.HasPrefix(kind, "web_search")
		m.mark(t)
		return
	}
	m.ownOnly(t, "type name description input_schema cache_control strict defer_loading eager_input_streaming input_examples allowed_callers")
	name, schema := m.pattern(m.need(t, "name"), namePattern128), m.need(t, "input_schema")
	m.strictIf(schema.get("type").str() != "object", schema.at("type"), "Input should be 'object'")
	m.ownIf(schema.get("oneOf", "allOf", "anyOf") != nil, schema, "input_schema does not support oneOf, allOf, or anyOf at the top level")
	m.strictIf(m.p.offers(name, ""), t.parent, "Tool names must be unique.")
	m.inputSchema(schema)
	m.p.addTool(tool{name: name, schema: schema}, t.get("description").str())
	if t.get("defer_loading").isTrue() { // it stays out of the prompt until a search finds it
		m.p.parts = m.p.parts[:len(m.p.parts)-1]
	}
	m.mark(t)
}

func (m *messagesReader) toolChoice(choice *value) {
	if choice == nil {
		return
	}
	kind := m.need(choice, "type")
	m.oneOf(kind, "auto any tool none")
	m.p.serial = choice.get("disable_parallel_tool_use").isTrue()
	switch kind.str() {
	case "none":
		m.p.choice = chooseNone
	case "tool":
		name := m.text(m.need(choice, "name"))
		declared := slices.ContainsFunc(choice.parent.get("tools").list(), func(t *value) bool { return t.get("name").str() == name })
		m.strictIf(!declared, choice, "Tool '%s' not found in provided tools", name)
		m.p.forced = name
		fallthrough
	case "any":
		m.p.choice = chooseForced
		m.strictIf(len(choice.parent.get("tools").list()) == 0, choice, "tool_choice may only be specified while providing tools")
	}
}

func (m *messagesReader) thinkingMode(root *value) {
	thinking := root.get("thinking")
	kind, display := thinking.get("type").str(), thinking.get("display").str()
	m.p.thinking = kind == "enabled" || kind == "adaptive" || kind == "" && m.model.thinks
	m.p.showThinking = display == "summarized" || display != "omitted" && (!m.rules.ownMessages || !m.model.claude.fixedSampling)
	m.oneOf(thinking.get("type"), m.model.switches)
	if m.model.switches != "" {
		m.oneOf(root.get("output_config").get("effort"), m.model.efforts)
	}
	m.p.cacheSalt = kind + thinking.get("budget_tokens").json() + root.get("output_config").get("effort").str()
	m.dropStale = thinking.get("block_binding").get("prefix_mismatch_behavior").str() == "drop_block"
}

// anthropicRules holds the rules about thinking, sampling and betas, which
// differ between Claude models.
func (m *messagesReader) anthropicRules(root *value) {
	m.only(root, messagesFields+" "+m.route.bodyFields)
	if m.route.op == opCountTokens {
		m.refuseIf(root.get("max_tokens", "stream", "metadata") != nil, root.get("max_tokens", "stream", "metadata"), "%s", m.format.unknown)
	}
	m.only(root.get("metadata"), "user_id")
	m.outputSchema(root.get("output_config").get("format").get("schema"))
	for _, stop := range root.get("stop_sequences").list() {
		m.refuseIf(strings.TrimSpace(stop.str()) == "", stop, "each stop sequence must contain non-whitespace")
	}
	claude, thinking, effort := m.model.claude, root.get("thinking"), root.get("output_config").get("effort")
	for beta, field := range map[string]*value{"context-management-": root.get("context_management"), "thinking-binding-controls-": thinking.get("block_binding")} {
		m.refuseIf(field != nil && !m.hasBeta(beta), field, "%s", m.format.unknown)
	}
	kind := thinking.get("type").str()
	m.refuseIf(thinking != nil && !among(kind, claude.thinkingTypes), thinking, `"thinking.type.%s" is not supported for this model.`, kind)
	m.refuseIf(effort != nil && !m.model.takesEffort(effort.str()), effort, "This model does not support effort level %s.", effort.json())
	m.refuseIf(claude.lowEffortOff && !m.p.thinking && among(effort.str(), "xhigh max"), thinking, "Thinking cannot be turned off at effort %s.", effort.json())
	if kind == "enabled" {
		budget := m.need(thinking, "budget_tokens")
		m.refuseIf(budget.num() < 1024, budget, "Input should be greater than or equal to 1024")
		m.refuseIf(m.route.op == opGenerate && int(budget.num()) >= m.p.outputCap, nil, "`max_tokens` must be greater than `thinking.budget_tokens`.")
		m.refuseIf(m.p.choice == chooseForced, nil, "Thinking may not be enabled when tool_choice forces tool use.")
	} else {
		m.refuseIf(thinking.get("budget_tokens") != nil, thinking.get("budget_tokens"), "%s", m.format.unknown)
	}
	m.refuseIf(claude.noForcedTool && m.p.choice == chooseForced, root.get("tool_choice"), `type "tool" and "any" are not supported for this model.`)

	temperature, topP, topK := root.get("temperature"), root.get("top_p"), root.get("top_k")
	m.within(temperature, 0, 1)
	sampled := root.get("temperature", "top_p", "top_k")
	m.refuseIf(sampled != nil && m.Header.Get("Anthropic-Version") == anthropicSecondVersion, sampled, "%s", m.format.unknown)
	changed := temperature != nil && temperature.num() != 1 || topP != nil && topP.num() < 0.95 || topK != nil
	m.refuseIf(changed && claude.fixedSampling, sampled, "sampling parameters are deprecated for this model.")
	m.refuseIf(changed && m.p.thinking, sampled, "sampling parameters may not be changed when thinking is enabled.")
	m.refuseIf(temperature != nil && topP != nil, nil, "`temperature` and `top_p` cannot both be specified for this model. Please use only one.")
}
