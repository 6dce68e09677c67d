package auto

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"

	"github.com/spillway-gateway/spillway/providers"
)

// Work is what a request asks of a model. The kinds ascend in what they need,
// and their numbers travel between nodes.
type Work uint8

// The kinds of work.
const (
	Side Work = iota + 1 // a title, a summary or the like, beside the conversation
	Read                 // reading and searching
	Edit
	Plan
)

func (w Work) String() string {
	return [...]string{"", "side", "read", "edit", "plan"}[min(w, Plan)]
}

func (w Work) describe() string {
	return [...]string{"", "a side request", "reading and searching", "editing", "planning"}[min(w, Plan)]
}

// Hints are what an agent's headers say about a request.
type Hints struct {
	// Class is the agent's own word for it, such as main or compaction.
	Class string
	// SubAgent names the sub-agent that sent it, and Role says of which kind.
	SubAgent, Role string
}

// HintsOf reads the headers of Claude Code, Codex and Copilot CLI.
func HintsOf(h http.Header) Hints {
	hints := Hints{
		Class:    h.Get("X-Claude-Code-Request-Class"),
		SubAgent: h.Get("X-Claude-Code-Agent-Id"),
		Role:     h.Get("X-Claude-Code-Agent-Type"),
	}
	if role := h.Get("X-Openai-Subagent"); role != "" {
		hints.SubAgent = role + h.Get("Thread-Id")
		hints.Role = role
	}
	switch kind := h.Get("X-Interaction-Type"); kind {
	case "conversation-subagent":
		hints.SubAgent = kind
	case "conversation-compaction":
		hints.Class = "compaction"
	case "conversation-background":
		hints.Class = "auxiliary"
	}
	if turn := h.Get("X-Codex-Turn-Metadata"); turn != "" {
		var metadata struct {
			Kind string `json:"request_kind"`
		}
		_ = json.Unmarshal([]byte(turn), &metadata) // a hint that cannot be read is no hint
		hints.Class = metadata.Kind
	}
	return hints
}

// Aside reports whether the agent says that the request is no turn of a conversation.
func (h Hints) Aside() bool { return slices.Contains(sideClasses, h.Class) }

var (
	sideClasses = []string{"auxiliary", "compaction", "side_reply", "memory"}

	// These ask for a title or a summary, which "fix the page's title" does not.
	sideWords = regexp.MustCompile(`(?i)^\W*(\w+\W+){0,3}summari[sz]e\b|\b(title generator|summari[sz]er)\b|` +
		`\b(generat\w+|write|suggest|give|provide|produce|create)( [\w,-]+){0,4} (title|summary|commit message)s?( (for|of|from|based|about)\b|[.:,]|$)`)
	planWords = regexp.MustCompile(`(?i)\b(plan|design|architect\w*|trade-?offs?|strategy|root cause|review)\b`)
	// These ask for judgement, even if the answer is to be short.
	reviewWords = regexp.MustCompile(`(?i)\b(review(s|er|ing)?|audit(or)?|critique|assess|evaluate|bugs|flaws|vulnerabilit\w+)\b`)
	editWords   = regexp.MustCompile(`(?i)\b(add|build|change|create|debug|delete|edit|fix|implement|make|migrate|move|patch|refactor|remove|rename|replace|rewrite|update|write)\b`)
	readWords   = regexp.MustCompile(`(?i)^\W*(please |can you |could you )?(count|describe|explain|explore|find|grep|how (does|many|is)|list|locate|look|read|search|show|summari[sz]e|what|where|which|who)\b`)

	// A tool of unknown purpose is taken to change things.
	readingTool = regexp.MustCompile(`(?i)(read|grep|glob|search|find|list|view|fetch|^ls$)`)
)

// Classify tells the kind of work, and from what. In doubt it says Edit, since
// too weak a model costs more than too strong a one.
func Classify(g providers.Gist, h Hints) (Work, string) {
	role := strings.ToLower(h.Role)
	switch {
	case h.Aside():
		return Side, "the agent calls it " + h.Class
	case strings.Contains(role, "review"):
		return Plan, "the sub-agent reviews"
	case len(g.Tools) == 0 && h.Class == "" && asksAside(g):
		return Side, "it asks for a title or summary"
	case g.Planning || strings.Contains(role, "plan"):
		return Plan, "the agent is planning"
	case strings.Contains(role, "explore"):
		return Read, "the sub-agent explores"
	case planWords.MatchString(g.Words) && !readWords.MatchString(g.Words):
		return Plan, "the user's words"
	case len(g.Tools) == 0 && (reviewWords.MatchString(g.Opening) || reviewWords.MatchString(instruction(g.Words))):
		return Plan, "it asks for a review"
	case len(g.Tools) > 0 && !slices.ContainsFunc(g.Tools, func(name string) bool { return !readingTool.MatchString(name) }):
		return Read, "its tools only read"
	case readWords.MatchString(g.Words) && !editWords.MatchString(g.Words):
		return Read, "the user's words"
	case editWords.MatchString(g.Words):
		return Edit, "the user's words"
	}
	return Edit, "nothing says otherwise"
}

// asksAside reports whether a request asks for a title or a summary, and no more.
// The absence of tools says nothing: a review or a question needs none.
func asksAside(g providers.Gist) bool {
	if reviewWords.MatchString(instruction(g.Opening)) {
		return false
	}
	// Under such a prompt, the user's words are the text to be summed up.
	if sideWords.MatchString(head(g.Opening)) {
		return true
	}
	return sideWords.MatchString(head(g.Words)) && !reviewWords.MatchString(instruction(g.Words))
}

// head returns the first sentences of a text, where its purpose is stated.
func head(text string) string { return text[:min(len(text), 200)] }

// instruction returns a text's head, without what follows a colon or a line
// break after it has asked for a title or summary: that is the material.
func instruction(text string) string {
	text = head(text)
	at := sideWords.FindStringIndex(text)
	if at == nil {
		return text
	}
	// Prompts come both as JSON strings and decoded.
	if end := materialStart.FindStringIndex(text[at[0]:]); end != nil {
		return text[:at[0]+end[0]]
	}
	return text
}

var materialStart = regexp.MustCompile(`[:\n]|\\n`)

// Thread identifies the requests that share a prompt cache: those of one
// conversation and sub-agent. Agents that name no sub-agent give each a
// conversation of its own.
func Thread(client, conversation string, goal Goal, h Hints) uint64 {
	return xxhash.Sum64String(strings.Join([]string{client, conversation, goal.String(), h.SubAgent}, "\n"))
}
