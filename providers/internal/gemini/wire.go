package gemini

import "github.com/spillway-gateway/spillway/providers/internal/rawjson"

const (
	modelRole = "model"
	// countWrapper is the field that holds a whole request whose tokens are to be counted.
	countWrapper = "generateContentRequest"
)

type request struct {
	Model      string           `json:"model,omitzero"`
	Config     generationConfig `json:"generationConfig,omitzero,case:ignore"`
	ToolConfig toolConfig       `json:"toolConfig,omitzero,case:ignore"`
	Tools      list[tool]       `json:"tools,omitempty"`
	System     *content         `json:"systemInstruction,omitzero,case:ignore"`
	Contents   list[content]    `json:"contents"`
	Cached     string           `json:"cachedContent,omitzero,case:ignore"`
	Tier       enum             `json:"serviceTier,omitzero,case:ignore"`
	Extra      rawjson.Value    `json:",embed"` //nolint:staticcheck // It does not know this tag yet.
}

type generationConfig struct {
	MaxOutputTokens integer        `json:"maxOutputTokens,omitzero,case:ignore"`
	Candidates      integer        `json:"candidateCount,omitzero,case:ignore"`
	StopSequences   list[string]   `json:"stopSequences,omitzero,case:ignore"`
	Modalities      list[enum]     `json:"responseModalities,omitzero,case:ignore"`
	MIMEType        string         `json:"responseMimeType,omitzero,case:ignore"`
	Schema          rawjson.Value  `json:"responseJsonSchema,omitzero,case:ignore"`
	OpenAPISchema   rawjson.Value  `json:"responseSchema,omitzero,case:ignore"`
	Formats         list[format]   `json:"responseFormat,omitzero,case:ignore"`
	Thinking        thinkingConfig `json:"thinkingConfig,omitzero,case:ignore"`
	Extra           rawjson.Value  `json:",embed"` //nolint:staticcheck // It does not know this tag yet.
}

type format struct {
	Text struct {
		MIMEType enum          `json:"mimeType,omitzero,case:ignore"`
		Schema   rawjson.Value `json:"schema,omitzero"`
	} `json:"text"`
	Extra rawjson.Value `json:",embed"` //nolint:staticcheck // It does not know this tag yet.
}

type thinkingConfig struct {
	IncludeThoughts bool          `json:"includeThoughts,omitzero,case:ignore"`
	Budget          *integer      `json:"thinkingBudget,omitzero,case:ignore"`
	Level           enum          `json:"thinkingLevel,omitzero,case:ignore"`
	Extra           rawjson.Value `json:",embed"` //nolint:staticcheck // It does not know this tag yet.
}

type toolConfig struct {
	Calling struct {
		Mode    enum         `json:"mode"`
		Allowed list[string] `json:"allowedFunctionNames,omitempty,case:ignore"`
	} `json:"functionCallingConfig,case:ignore"`
	Extra rawjson.Value `json:",embed"` //nolint:staticcheck // It does not know this tag yet.
}

type tool struct {
	Functions list[declaration] `json:"functionDeclarations,omitempty,case:ignore"`
	Search    rawjson.Value     `json:"googleSearch,omitzero,case:ignore"`
	OldSearch rawjson.Value     `json:"googleSearchRetrieval,omitzero,case:ignore"`
	Extra     rawjson.Value     `json:",embed"` //nolint:staticcheck // It does not know this tag yet.
}

type declaration struct {
	Name          string        `json:"name"`
	Description   string        `json:"description,omitzero"`
	Schema        rawjson.Value `json:"parametersJsonSchema,omitzero,case:ignore"`
	OpenAPISchema rawjson.Value `json:"parameters,omitzero"`
	Extra         rawjson.Value `json:",embed"` //nolint:staticcheck // It does not know this tag yet.
}

type content struct {
	Role  string        `json:"role,omitzero"`
	Parts list[part]    `json:"parts"`
	Extra rawjson.Value `json:",embed"` //nolint:staticcheck // It does not know this tag yet.
}

type part struct {
	Text      string            `json:"text,omitzero"`
	Thought   bool              `json:"thought,omitzero"`
	Inline    *media            `json:"inlineData,omitzero,case:ignore"`
	File      *media            `json:"fileData,omitzero,case:ignore"`
	Call      *functionCall     `json:"functionCall,omitzero,case:ignore"`
	Response  *functionResponse `json:"functionResponse,omitzero,case:ignore"`
	Signature string            `json:"thoughtSignature,omitzero,case:ignore"`
	Extra     rawjson.Value     `json:",embed"` //nolint:staticcheck // It does not know this tag yet.
}

type media struct {
	Type string `json:"mimeType,case:ignore"`
	Data string `json:"data,omitzero"`
	URI  string `json:"fileUri,omitzero,case:ignore"`
	Name string `json:"displayName,omitzero,case:ignore"`
}

type functionCall struct {
	ID   string        `json:"id,omitzero"`
	Name string        `json:"name"`
	Args rawjson.Value `json:"args,omitzero"`
}

type functionResponse struct {
	ID       string        `json:"id,omitzero"`
	Name     string        `json:"name"`
	Response rawjson.Value `json:"response"`
	Parts    list[part]    `json:"parts,omitempty"`
	Extra    rawjson.Value `json:",embed"` //nolint:staticcheck // It does not know this tag yet.
}
