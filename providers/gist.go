package providers

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/scan"
)

// A Gist is what a request says about the work that it asks for.
type Gist struct {
	// Opening is the start of the prompt, where an agent states its purpose.
	Opening string
	// Words are the start of what the user said last, without the agent's own
	// reminders and context.
	Words string
	// Tools are the names of the tools on offer.
	Tools []string
	// Planning is set if the agent says that it may plan, but not yet act.
	Planning bool
}

// gistLength bounds the words of a gist.
const gistLength = 1000

// Gist reads the request's gist. It takes another pass over the body.
func (r *Request) Gist() Gist {
	g := Gist{Opening: string(r.outline.FirstWords())}
	members := r.client.Spec().Syntax.Members
	g.addTools(rawjson.ParseArray(r.outline.Get("tools")), members)

	history := r.outline.Get(r.outline.History)
	if history.Kind() == '"' {
		g.addWords(rawjson.String(history))
	}
	for _, v := range slices.Backward(rawjson.ParseArray(history)) {
		if g.Words != "" && !r.outline.LaterTools {
			break
		}
		switch item := rawjson.ParseObject(v); {
		case item.Text("type") == "additional_tools":
			g.addTools(item.Array("tools"), members)
		case g.Words == "" && cmp.Or(item.Text("role"), item.Text("type"), "user") == "user":
			content := memberFor(item, members, scan.Content, scan.Blocks)
			g.addWords(rawjson.String(content))
			for _, block := range slices.Backward(rawjson.ParseArray(content)) {
				g.addWords(rawjson.ParseObject(block).Text("text"))
			}
		}
	}
	return g
}

// memberFor returns the first member of an object that the protocol has for one of some uses.
func memberFor(o rawjson.Object, members map[string]scan.Use, uses ...scan.Use) rawjson.Value {
	for _, m := range o {
		if slices.Contains(uses, members[m.Name]) {
			return m.Value
		}
	}
	return nil
}

func (g *Gist) addTools(tools []rawjson.Value, members map[string]scan.Use) {
	for _, v := range tools {
		tool := rawjson.ParseObject(v)
		if group := append(tool.Array("tools"), rawjson.ParseArray(memberFor(tool, members, scan.Tools))...); len(group) > 0 {
			for _, m := range group {
				g.Tools = append(g.Tools, rawjson.ParseObject(m).Text("name"))
			}
			continue
		}
		g.Tools = append(g.Tools, cmp.Or(tool.Text("name"), tool.Object("function").Text("name"), tool.Text("type")))
	}
}

// addWords takes one text of a user's message. Agents wrap what they add in
// tags, and Cline wraps the user's own words too.
func (g *Gist) addWords(text string) {
	if strings.HasPrefix(text, "<current_datetime>") { // Copilot CLI puts the time before them.
		_, text, _ = strings.Cut(text, "</current_datetime>")
	}
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "<") {
		head := strings.ToLower(text[:min(len(text), 300)])
		entersPlanMode := strings.Contains(head, "plan mode") && !strings.Contains(head, "exit")
		g.Planning = g.Planning || entersPlanMode || strings.Contains(head, `mode="plan"`)
		fromUser := strings.HasPrefix(head, "<user_") || strings.HasPrefix(head, "<task>")
		if !fromUser || strings.HasPrefix(head, "<user_instructions") {
			return
		}
		_, text, _ = strings.Cut(text, ">")
	}
	if g.Words == "" && !strings.HasPrefix(text, "[SYSTEM] ") { // Cline's own messages begin so.
		g.Words = strings.TrimSpace(text[:min(len(text), gistLength)])
	}
}

// Instructs reports whether the prompt's first text has a phrase, which must be
// the same when it is written as JSON.
func (r *Request) Instructs(phrase string) bool {
	return bytes.Contains(r.outline.FirstText(), []byte(phrase))
}

// Digest is the same for requests with the same model and body, on every node.
func (r *Request) Digest() uint64 {
	return xxhash.Sum64(r.outline.Body) ^ xxhash.Sum64String(r.Model())
}
