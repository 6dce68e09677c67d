package responses

import (
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/scan"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// Where a provider cannot compact a conversation, its model is asked for a summary.
// The client gets that inside a compaction item, and when the item comes back it is
// made a message again. So any model can go on from it, and no node stores anything.

const (
	summaryPrompt = "Stop here, and call no tool. All of this conversation but the user's messages is about to be replaced by what you write now. " +
		"Write a summary from which you could carry on: the goal, what was decided, what has been done and found, what you last said, and what remains. " +
		"Keep exact names, paths, figures and errors, and all that still matters in any earlier summary. Answer with the summary alone."
	// summaryOpening begins the message that a summary becomes.
	summaryOpening = "[The rest of the conversation so far was replaced by this summary, which the assistant wrote.]\n\n"
	// summaryTokens leaves a model room to think first.
	summaryTokens = 16_000
)

// SummaryRequest returns the request for a summary, given the one to compact.
func SummaryRequest(o *scan.Outline) []byte {
	fields := slices.Clone(o.Fields)
	for _, name := range []string{"stream", "stream_options", "background", "include", "text", "tool_choice"} {
		fields.Delete(name)
	}
	if o.Tools { // They stay, since the cached prompt begins with them.
		fields.SetText("tool_choice", "none")
	}
	fields.Set("store", rawjson.Of(false))
	fields.Set("max_output_tokens", rawjson.Of(summaryTokens))
	fields.Set("input", rawjson.Array(append(inputItems(fields), userMessage(summaryPrompt))))
	return fields.Value()
}

// Compaction returns the reply to a request to compact, given the response to its [SummaryRequest].
func Compaction(o *scan.Outline, body []byte) ([]byte, error) {
	response := rawjson.ParseObject(body)
	summary := outputText(response)
	if response.Text("status") != "completed" || strings.TrimSpace(summary) == "" {
		return nil, errors.New("its model did not write a whole summary of the conversation")
	}
	id := turn.NewID()
	var output []rawjson.Value
	for i, v := range inputItems(o.Fields) {
		if message := retained(rawjson.ParseObject(v)); message != nil {
			message.SetText("id", "msg_"+id+strconv.Itoa(i))
			output = append(output, message.Value())
		}
	}
	state := envelope.Envelope{Kind: envelope.Summary, State: base64.RawURLEncoding.EncodeToString([]byte(summary))}
	output = append(output, rawjson.Of(&item{Type: "compaction", ID: "cmp_" + id, Encrypted: state.String()}))

	var out rawjson.Object
	out.SetText("id", "resp_"+id)
	out.SetText("object", "response.compaction")
	out.Set("created_at", rawjson.Of(response.Int("created_at")))
	out.Set("output", rawjson.Array(output))
	if usage := response.Get("usage"); usage != nil {
		out.Set("usage", usage)
	}
	return out.Value(), nil
}

func outputText(response rawjson.Object) string {
	var text strings.Builder
	for _, v := range response.Array("output") {
		for _, content := range rawjson.ParseObject(v).Array("content") {
			if p := rawjson.ParseObject(content); p.Text("type") == "output_text" {
				text.WriteString(p.Text("text"))
			}
		}
	}
	return text.String()
}

// retained returns an input item in the form of an output item, or nil if the summary
// takes its place. What the user or the developer said is kept, as it is at OpenAI.
func retained(it rawjson.Object) rawjson.Object {
	if !slices.Contains([]string{"user", "developer", "system"}, it.Text("role")) || it.Get("content") == nil {
		return nil
	}
	if it.Get("content").Kind() == '"' {
		it.Set("content", rawjson.Array([]rawjson.Value{textPart(it.Text("content"))}))
	}
	if it.Any("content", func(p rawjson.Object) bool { return strings.HasPrefix(p.Text("text"), summaryOpening) }) {
		return nil
	}
	it.SetText("type", "message")
	it.SetText("status", "completed")
	return it
}

// openSummaries makes a message of each compaction item that holds a summary.
func openSummaries(o *scan.Outline) error {
	if !slices.ContainsFunc(o.States, func(s scan.State) bool { return s.Kind == envelope.Summary }) {
		return nil
	}
	fields := slices.Clone(o.Fields)
	items := fields.Array("input")
	for i, v := range items {
		state, _ := envelope.Open(rawjson.ParseObject(v).Text("encrypted_content"))
		if state.Kind != envelope.Summary {
			continue
		}
		summary, err := base64.RawURLEncoding.DecodeString(state.State)
		if err != nil {
			return turn.Invalid("the encrypted_content of input[%d] is damaged; send it as /v1/responses/compact gave it", i)
		}
		items[i] = userMessage(summaryOpening + string(summary))
	}
	fields.Set("input", rawjson.Array(items))
	opened, err := scan.Request(fields.Value(), &spec.Syntax)
	if err != nil {
		return err
	}
	*o = *opened
	return nil
}

func inputItems(fields rawjson.Object) []rawjson.Value {
	if fields.Get("input").Kind() == '"' {
		return []rawjson.Value{userMessage(fields.Text("input"))}
	}
	return fields.Array("input")
}

func userMessage(text string) rawjson.Value {
	return rawjson.Of(&item{Type: "message", Role: "user", Content: &content{List: []part{{Type: "input_text", Text: &text}}}})
}
