package profile

import (
	"cmp"
	"slices"
)

// A Model is what the catalog knows of a provider's model. Zero means unknown.
type Model struct {
	ID, Base                       string
	ContextWindow, MaxOutput       int
	Reasoning, Temperature, Vision *bool
	Efforts                        []string
	ReasoningField                 string
}

// Name returns the name by which the model's protocol and rules are found.
func (m Model) Name() string { return cmp.Or(m.Base, m.ID) }

// Rules say what one model of one provider accepts in a request. The zero
// value is a lenient server that implements the whole of its protocol.
type Rules struct {
	// The dialect.

	Closed       bool     // Chat: fields that it does not know are an error
	Fields       []string // Chat: what a Closed dialect takes beyond the neutral form
	Basic        bool     // Messages, Responses: no tool search, namespaces or free-form tools
	Attribution  bool     // Messages: Claude Code's billing line is understood, not read as prompt
	NoBlankText  bool     // Messages: a text block of white space is an error
	SystemTurns  Support  // system messages in the middle of the history
	Developer    Support  // Chat: the developer role
	Alternate    bool     // Chat: an assistant message must come between a tool's and the user's
	Prefill      Prefill
	CacheMarkers Support // Chat: cache_control
	LongCache    bool    // a cache marker can ask for an hour
	CacheKey     bool    // prompt_cache_key is understood
	UsageUnasked bool    // Chat: a stream reports usage, and may refuse the option that asks for it
	Verbosity    bool
	RefusedBetas []Beta   // Messages
	BodyVersion  string   // Messages: the API version goes in the body, and the model does not; this is the default
	FlatCount    bool     // Gemini: a prompt to count is not wrapped in a request
	Phases       bool     // Responses: the assistant's messages say whether they are commentary
	ServiceTiers []string // those that a client of either of OpenAI's protocols can have
	StatesCost   bool     // usage.cost is the bill, in dollars

	// Content.

	NoVision         bool
	NoMediaURLs      bool
	NoDocuments      bool
	DocumentURLParts bool // Chat: a document is a document_url part, not a file

	// Tools.

	CallIDs        IDRule
	FreeformTools  bool // Chat: tools of type custom
	PlainTools     bool // Responses: the model is older than namespaces and tool search
	DefersTools    bool // Messages: defer_loading and tool_reference
	NoCallIDs      bool // Gemini: calls and results are paired by their order alone
	MaxToolName    int  // 0 means unknown; translation then keeps to 64
	LetterFirst    bool // a name begins with a letter or _
	MaxTools       int
	Choice         ChoiceRule
	NoParallelFlag bool
	Schemas        SchemaRule
	WebSearch      bool   // it has a search of its own
	IgnoresSearch  bool   // Chat: web_search_options has no effect
	ToolsNeed      string // the protocol to use for tools, which this one refuses unless reasoning is off
	NoNamedChoice  bool   // a tool_choice that names a tool is ignored
	JSONObjectOnly bool   // replies can be held to JSON, but not to a schema
	FormatAlone    bool   // nor to either while tools are on offer

	// Output and sampling.

	MaxOutput      int
	DefaultOutput  int    // the cap to send if the client has none
	ContextWindow  int    // if not 0, the prompt and the cap together must fit it
	SharedWindow   bool   // take ContextWindow from the catalog
	Truncates      bool   // a prompt that does not fit loses its oldest messages, with no error
	OutputField    string // Chat: the name of the output cap; "" means max_tokens
	Sampling       SamplingRule
	MaxTemperature float64
	MinTemperature float64
	OneSampler     bool // temperature or top_p, but not both
	NoPenalties    bool
	SeedField      string // Chat: "" means seed
	MaxStops       int    // negative if it takes none

	// Reasoning.

	Thinking        ThinkingStyle
	Efforts         []string // those it accepts; nil if unknown
	ThinksByDefault bool
	Disable         string // the thinking type that turns it off; "" if none does
	Budgets         bool   // a token budget is accepted beside the Adaptive style
	MaxBudget       int
	Replay          ReplayRule
	ReasoningChunks bool   // Chat: reasoning is a part of the content, as at Mistral
	ReplayField     string // Chat: "" means the field that the reasoning came in
	BindsThinking   bool   // Messages: it ties thinking to the prompt before it, and can be told to drop what is stale
	NoEncryption    bool   // Responses: reasoning comes only as text
	ThinkTags       bool   // Chat: reasoning goes back between <think> tags
	SignedThinking  bool   // reasoning without a signature is an error
	SignedCalls     bool   // tool calls must carry Gemini's thought signatures
	ReasoningApart  bool   // Chat: completion_tokens leaves reasoning out
}

// Takes reports whether the dialect takes a field of its protocol that has no neutral form.
func (r *Rules) Takes(field string) bool {
	return !r.Basic && (!r.Closed || slices.Contains(r.Fields, field))
}

// Support is what is known of a feature. Where nothing is, translation does
// without it, and a request that passes through keeps it.
type Support uint8

// The kinds of Support.
const (
	Unknown Support = iota
	Accepted
	Refused
)

// Prefill is how a history may end with the start of the assistant's answer.
type Prefill uint8

// The kinds of Prefill.
const (
	PrefillPlain   Prefill = iota
	PrefillRefused         // the last message must be the user's or a tool's
	PrefillPrefix          // marked with "prefix": true
	PrefillPartial         // marked with "partial": true
)

// An IDRule is the shape of a tool call's id.
type IDRule struct {
	Max      int  // 0 means any length
	Word     bool // only letters, digits, _ and -
	Alphanum bool // exactly Max letters and digits
}

// A ChoiceRule is which values of tool_choice are accepted.
type ChoiceRule uint8

// The kinds of ChoiceRule.
const (
	ChoiceAny         ChoiceRule = iota
	ChoiceNotThinking            // a call can be forced only with thinking off
	ChoiceNeverForced            // auto and none
	ChoiceAutoOnly
)

// A SchemaRule is how much of JSON Schema a tool may use.
type SchemaRule uint8

// The kinds of SchemaRule, from the most lenient.
const (
	SchemaAny      SchemaRule = iota
	SchemaFlatRoot            // draft 2020-12, whose root is a plain object and not a union
	SchemaTyped               // that, and every property states its type
	SchemaSubset              // only the keywords of Gemini's own Schema type
)

// A SamplingRule is when temperature and its like are accepted.
type SamplingRule uint8

// The kinds of SamplingRule.
const (
	SamplingAlways SamplingRule = iota
	SamplingNotThinking
	SamplingNever
)

// A ThinkingStyle is how a request asks for reasoning.
type ThinkingStyle uint8

// The kinds of ThinkingStyle.
const (
	ThinkingUnknown  ThinkingStyle = iota // the protocol's usual form, if the client asks
	ThinkingNone                          // the model does not reason
	ThinkingEffort                        // by effort alone
	ThinkingBudget                        // by a number of tokens
	ThinkingAdaptive                      // adaptive, with an effort
	ThinkingSwitch                        // Chat: thinking.type, with an effort if any is known
	ThinkingFlag                          // Chat: enable_thinking, likewise
	ThinkingObject                        // Chat: OpenRouter's reasoning object
)

// A ReplayRule is what a Chat provider wants back of earlier reasoning.
type ReplayRule uint8

// The kinds of ReplayRule.
const (
	ReplayOwn      ReplayRule = iota // what it produced itself
	ReplayRequired                   // something, on every assistant message of a conversation with tools
	ReplayRefused
)
