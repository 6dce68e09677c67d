package simulator

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// history reads the messages, and holds the rules about their order.
func (m *messagesReader) history(messages *value, budgeted bool) {
	list := m.elements(messages)
	m.refuseIf(messages != nil && len(list) == 0, messages, "at least one message is required")
	var open []string    // calls that await results
	var turnStart *value // the first assistant message since the user last spoke
	var previous string
	for i, message := range list {
		role, content := m.text(m.need(message, "role")), m.need(message, "content")
		m.ownOnly(message, "role content output_config")
		m.role(message, previous)
		prefill := role == "assistant" && i == len(list)-1
		noText := content.json() == `""` && !prefill
		noBlocks := content.isArray() && len(content.list()) == 0 && role != "system"
		m.strictIf(noText || noBlocks, message, "all messages must have non-empty content except for the optional final assistant message")
		if role != previous && previous != "assistant" {
			m.unanswered(message, open)
		}
		answered := false
		for _, block := range content.list() {
			switch block.get("type").str() {
			case "tool_use":
				open = append(open, block.get("id").str())
			case "tool_result":
				id := block.get("tool_use_id").str()
				m.strictIf(!slices.Contains(open, id), block, "unexpected `tool_use_id` found in `tool_result` blocks: %s. Each `tool_result` block must have a corresponding `tool_use` block in the previous message.", id)
				open = slices.DeleteFunc(open, func(other string) bool { return other == id })
				answered = true
			default:
				if role != "assistant" {
					m.unanswered(message, open)
				}
			}
		}
		switch {
		case role == "assistant" && turnStart == nil:
			turnStart = message
		case role == "user" && !answered && previous != "user":
			m.unanswered(message, open)
			turnStart = nil
		}
		needsThinking := m.rules.chat.needsReasoning && m.p.thinking && len(m.p.tools) > 0
		if needsThinking && role == "assistant" && len(open) > 0 {
			m.strictIf(!opensWithThinking(message), message, "The `content[].thinking` in the thinking mode must be passed back to the API.")
		}
		m.content(role, content)
		previous = role
	}
	m.unanswered(messages, open)
	m.ownIf(previous == "assistant" && m.model.noPrefill && m.route.op == opGenerate, nil, "This model does not support assistant message prefill. The conversation must end with a user message.")
	m.ownIf(budgeted && turnStart != nil && !opensWithThinking(turnStart), turnStart,
		"Expected `thinking` or `redacted_thinking`, but found another block. When `thinking` is enabled, a final `assistant` message must start with a thinking block.")
}

func (m *messagesReader) unanswered(at *value, open []string) {
	m.strictIf(len(open) > 0, at, "`tool_use` ids were found without `tool_result` blocks immediately after: %s. Each `tool_use` block must have a corresponding `tool_result` block in the next message.", strings.Join(open, ", "))
}

func opensWithThinking(message *value) bool {
	return strings.HasSuffix(message.get("content").get("0").get("type").str(), "thinking")
}

func (m *messagesReader) role(message *value, previous string) {
	role := message.get("role")
	if role.str() != "system" {
		m.oneOf(role, "user assistant")
		return
	}
	allowed := m.model.claude.systemRole == systemAlways || m.model.claude.systemRole == systemFromClaudeCode && m.hasBeta("claude-code-")
	m.strictIf(!allowed, message, `Unexpected role "system". The Messages API accepts a top-level `+"`system`"+` parameter, not "system" as an input message role.`)
	m.strictIf(previous != "user" && previous != "system", message, "role 'system' must follow a 'user' message")
}

// content reads a string or a list of blocks.
func (m *messagesReader) content(role string, content *value) {
	if content.isString() {
		m.p.add(role, content.str())
		return
	}
	for _, block := range m.elements(content) {
		m.block(role, block)
		m.mark(block)
	}
}

func (m *messagesReader) block(role string, block *value) {
	switch kind := m.text(m.need(block, "type")); kind {
	case "text":
		m.ownOnly(block, "type text cache_control citations")
		text := m.text(m.need(block, "text"))
		m.ownIf(strings.TrimSpace(text) == "" && (text == "" || role != "result"), block, "text content blocks must be non-empty and contain non-whitespace text")
		if !m.rules.ownMessages || role != "system" || !strings.HasPrefix(text, "x-anthropic-billing-header:") {
			m.p.add(role, text)
		}
	case "image", "document":
		source := m.need(block, "source")
		m.strictIf(kind == "document" && !m.rules.ownMessages, block, "unknown variant `document`")
		m.strictIf(role == "assistant" || role == "system", block, "%s blocks are not permitted within %s turns", kind, role)
		if kind == "image" && source.get("type").str() == "base64" {
			m.oneOf(m.need(source, "media_type"), "image/jpeg image/png image/gif image/webp")
			m.imageType(source)
		}
		m.p.addMedia(source.json())
	case "tool_use":
		m.ownOnly(block, "type id name input cache_control caller toolset_name")
		id, input := m.pattern(m.need(block, "id"), anthropicCallID), m.need(block, "input")
		m.strictIf(role != "assistant", block, "`tool_use` blocks can only be in `assistant` messages")
		m.strictIf(m.callIDs[id], block, "`tool_use` ids must be unique")
		m.refuseIf(input != nil && !input.isObject(), input, "Input should be a valid dictionary")
		m.callIDs[id] = true
		name := m.need(block, "name")
		m.ownIf(name.json() == `""`, name, "String should have at least 1 character")
		m.ownIf(utf8.RuneCountInString(name.str()) > 200, name, "String should have at most 200 characters")
		m.p.addCall(m.text(name), input.json())
	case "tool_result":
		m.ownOnly(block, "type tool_use_id content is_error cache_control toolset_name")
		m.p.add("result", m.pattern(m.need(block, "tool_use_id"), anthropicCallID))
		m.content("result", block.get("content"))
	case "tool_reference":
		name := block.get("tool_name").str()
		m.strictIf(!m.rules.ownMessages, block, "unknown variant `tool_reference`")
		m.ownIf(!m.p.offers(name, ""), block, "Tool reference '%s' not found in available tools", name)
		m.p.add(kind, name)
	case "thinking", "redacted_thinking":
		m.strictIf(role != "assistant", block, "thinking blocks may only be in `assistant` messages")
		m.thinkingBlock(block)
	default:
		known := strings.Contains(kind, "tool_") || among(kind, "search_result compaction container_upload fallback")
		m.strictIf(!known, block, "Input tag '%s' found using 'type' does not match any of the expected tags", kind)
		m.p.add(kind, block.json())
	}
}

func (m *messagesReader) thinkingBlock(block *value) {
	text, signature := block.get("thinking").str(), block.get("signature", "data").str()
	if block.get("type").str() == "thinking" {
		m.need(block, "thinking")
	} else {
		m.strictIf(!m.rules.ownMessages, block, "unknown variant `redacted_thinking`")
	}
	m.ownOnly(block, "type thinking signature data")
	s, issued, own := m.verify(formSignature, signature, text)
	m.ownIf(!issued, block, "Invalid `signature` in `thinking` block")
	if issued && m.rules.ownMessages && m.model.claude.bindsPrefix {
		stale := s.A != m.p.binding() || m.p.lastThought != 0 && s.B != m.p.lastThought
		switch {
		case !own:
			m.drop(block, "organization_binding_mismatch")
			return
		case stale && m.dropStale:
			m.drop(block, "prefix_binding_mismatch")
			return
		}
		m.refuseIf(stale, block, "Invalid `signature` in `thinking` block. The block is bound to a different conversation.")
	}
	if issued && own { // Any model's next block follows on from it, as a later model may check.
		m.p.lastThought = hash32(signature)
	}
	m.p.parts = append(m.p.parts, part{kind: "thinking", text: text, tokens: tokensIn(text), unbound: true})
}

func (m *messagesReader) drop(block *value, reason string) {
	if m.hasBeta("thinking-binding-controls-") {
		m.p.transformations = append(m.p.transformations, fmt.Sprintf(`{"type":"thinking_dropped","path":%q,"reason":%q}`, block.path(false), reason))
	}
}

// mark puts v's cache breakpoint, if it has one, on the newest part.
func (m *messagesReader) mark(v *value) {
	control := v.get("cache_control")
	if control == nil {
		return
	}
	m.oneOf(m.need(control, "type"), "ephemeral")
	m.oneOf(control.get("ttl"), "5m 1h")
	m.ownOnly(control, "type ttl scope")
	m.ownIf(v.get("defer_loading").isTrue(), v, "Tool '%s' cannot have both defer_loading=true and cache_control set", v.get("name").str())
	ttl := 5 * time.Minute
	if control.get("ttl").str() == "1h" {
		ttl = time.Hour
	}
	n := len(m.p.parts)
	if automatic := v.parent == nil; automatic && n > 0 && m.p.parts[n-1].mark > 0 {
		m.ownIf(m.p.parts[n-1].mark != ttl, control, "the top-level cache_control has another ttl than that of the last block")
	}
	m.marks = append(m.marks, ttl)
	if n > 0 {
		m.p.parts[n-1].mark = max(ttl, m.p.parts[n-1].mark)
	}
}

// binding returns a hash of what a thinking block at this point is tied to.
func (p *prompt) binding() uint32 {
	for _, part := range p.parts[p.bound:] {
		if !part.unbound {
			p.prefix = p.prefix*31 + hash32(part.text)
		}
	}
	p.bound = len(p.parts)
	return p.prefix
}
