package gemini

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// DecodeRequest implements protocol.Client.
func (Protocol) DecodeRequest(body []byte) (*turn.Request, error) {
	var in request
	if err := rawjson.Unmarshal(body, &in); err != nil {
		return nil, turn.Invalid("%v", err)
	}
	if in.Cached != "" {
		return nil, turn.Untranslatable("cachedContent")
	}
	d := &decoder{Request: &turn.Request{KeepsReasoning: true}}
	d.Keep(in.Extra)
	if in.Tier.word("service_tier_") != "" {
		d.Omitted.Add("serviceTier")
	}
	if err := d.config(&in.Config); err != nil {
		return nil, err
	}
	if err := d.tools(in.Tools); err != nil {
		return nil, err
	}
	if err := d.choice(&in.ToolConfig); err != nil {
		return nil, err
	}
	if in.System != nil {
		if err := d.message(turn.System, in.System); err != nil {
			return nil, err
		}
	}
	for i := range in.Contents {
		role, ok := roles[strings.ToLower(in.Contents[i].Role)]
		if !ok {
			return nil, turn.Invalid("a message's role must be user or model, not %q", in.Contents[i].Role)
		}
		if err := d.message(role, &in.Contents[i]); err != nil {
			return nil, err
		}
	}
	for i, m := range d.Messages {
		if m.Role == turn.Assistant {
			d.Messages[i].Parts = joinFragments(m.Parts)
		}
	}
	return d.Request, nil
}

// Older SDKs give results a role of their own.
var roles = map[string]turn.Role{"": turn.User, "user": turn.User, "function": turn.User, "tool": turn.User, modelRole: turn.Assistant}

type decoder struct {
	*turn.Request
	calls   int         // so far
	awaited []turn.Part // the calls of the model's last turn that have no result yet
}

func (d *decoder) config(in *generationConfig) (err error) {
	d.MaxOutput = max(int(in.MaxOutputTokens), 0)
	d.Stop = in.StopSequences
	d.Thinking = in.Thinking.decode()
	d.Skip("thinkingConfig", in.Thinking.Extra)
	if effortOf(in.Thinking.Level) != in.Thinking.Level.word(levelPrefix) {
		d.Omitted.Add("effort")
	}
	d.Keep(plainSettings(in.Extra))

	mimeType, schema := in.MIMEType, eitherSchema(in.Schema, in.OpenAPISchema)
	for _, f := range in.Formats {
		if rawjson.Filled(f.Extra) {
			return turn.Untranslatable("a responseFormat other than text")
		}
		mimeType = strings.Replace(f.Text.MIMEType.word("mime_type_"), "_", "/", 1) // It may be an enum's name.
		schema = eitherSchema(f.Text.Schema, nil)
	}
	switch {
	case in.Candidates > 1:
		return turn.Untranslatable("candidateCount above 1")
	case slices.ContainsFunc(in.Modalities, func(m enum) bool { return cmp.Or(m.word("modality_", modalityNames...), "text") != "text" }):
		return turn.Untranslatable("a reply of images or audio")
	case mimeType == "application/json":
		d.Format = turn.Format{JSON: true, Schema: schema, Strict: schema != nil}
	case in.MIMEType == enumType:
		d.Format, err = enumFormat(schema)
	case mimeType != "" && mimeType != "text/plain":
		return turn.Untranslatable("the responseMimeType " + mimeType)
	}
	return err
}

// plainSettings returns settings as the other protocols write them: in snake case,
// with no quotes around a number, and with no fraction after an integer.
func plainSettings(v rawjson.Value) rawjson.Value {
	settings := rawjson.ParseObject(v)
	for i, m := range settings {
		settings[i] = rawjson.Member{Name: snake(m.Name), Value: unquoted(m.Value)}
	}
	return settings.Value()
}

const levelPrefix = "thinking_level_"

// effortOf returns "" for a level that is given by its number, which could mean any.
func effortOf(level enum) string {
	if number(rawjson.Value(level)) != nil {
		return ""
	}
	return level.word(levelPrefix)
}

// decode takes a budget of -1, which leaves it to the model, for no budget.
func (in *thinkingConfig) decode() turn.Thinking {
	effort := effortOf(in.Level)
	switch {
	case in.Budget != nil && *in.Budget == 0:
		return turn.Thinking{Mode: turn.Off}
	case in.Budget != nil:
		return turn.Thinking{Mode: turn.On, Budget: max(int(*in.Budget), 0)}
	case effort != "", in.IncludeThoughts:
		return turn.Thinking{Mode: turn.On, Effort: effort}
	}
	return turn.Thinking{}
}

func (d *decoder) tools(in []tool) error {
	for _, t := range in {
		for _, f := range t.Functions {
			d.Tools = append(d.Tools, turn.Tool{
				ToolName: turn.ToolName{Name: f.Name}, Description: f.Description, Schema: eitherSchema(f.Schema, f.OpenAPISchema),
			})
			d.Skip("tools", f.Extra)
		}
		if rawjson.Present(t.Search) || rawjson.Present(t.OldSearch) {
			d.Tools = append(d.Tools, turn.Tool{ToolName: turn.ToolName{Kind: turn.WebSearch, Name: "web_search"}})
			d.Skip("googleSearch", t.Search)
		}
		for _, m := range rawjson.ParseObject(t.Extra) {
			if rawjson.Present(m.Value) {
				d.Tools = append(d.Tools, turn.Tool{ToolName: turn.ToolName{Kind: turn.Hosted, Name: snake(m.Name)}})
			}
		}
	}
	// Gemini CLI would take the model's own words for the page. After an error it fetches the page itself.
	if len(d.Tools) == 1 && d.Tools[0].ToolName == (turn.ToolName{Kind: turn.Hosted, Name: "url_context"}) {
		return turn.Untranslatable("the tool urlContext")
	}
	return nil
}

func (d *decoder) choice(in *toolConfig) error {
	d.Skip("toolConfig", in.Extra)
	for _, name := range in.Calling.Allowed {
		d.Choice.Only = append(d.Choice.Only, turn.ToolName{Name: name})
	}
	switch mode := in.Calling.Mode.word("mode_", modeNames...); {
	case mode == "any" && len(d.Choice.Only) == 1:
		d.Choice = turn.Choice{Mode: turn.Named, Tool: d.Choice.Only[0]}
	case mode == "any":
		d.Choice.Mode = turn.Any
	case mode == "none":
		d.Choice.Mode = turn.None
	case mode == "validated":
		d.Omitted.Add("strict")
	case cmp.Or(mode, "auto") != "auto":
		return turn.Invalid("functionCallingConfig.mode must be AUTO, ANY, VALIDATED or NONE, not %q", in.Calling.Mode)
	}
	return nil
}
