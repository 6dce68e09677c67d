package gemini

import (
	"cmp"
	"path"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/fit"
	"github.com/spillway-gateway/spillway/providers/internal/profile"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// AppendRequest implements protocol.Upstream. The model, and whether to stream, go in the URL.
func (Protocol) AppendRequest(dst []byte, r *turn.Request, t *fit.Target) []byte {
	out := encodePrompt(r, t)
	if t.Counting && t.FlatCount {
		return rawjson.Append(dst, &request{Tools: out.Tools, System: out.System, Contents: out.Contents})
	}
	if t.Counting {
		out.Model = resource(t.Model)
		return append(rawjson.Append(append(dst, `{"`+countWrapper+`":`...), out), '}')
	}
	for i, m := range r.Sampling {
		r.Sampling[i].Name = cmp.Or(map[string]string{"top_p": "topP", "top_k": "topK"}[m.Name], m.Name)
	}
	out.Config = generationConfig{MaxOutputTokens: integer(r.MaxOutput), StopSequences: r.Stop, Schema: r.Format.Schema, Thinking: encodeThinking(r.Thinking, t)}
	if len(r.Sampling) > 0 {
		out.Config.Extra = r.Sampling.Value()
	}
	if r.Format.JSON {
		out.Config.MIMEType = "application/json"
	}
	if calling := &out.ToolConfig.Calling; len(out.Tools) > 0 && out.Tools[0].Functions != nil {
		calling.Mode = [...]enum{turn.None: "NONE", turn.Any: "ANY", turn.Named: "ANY"}[r.Choice.Mode]
		if r.Choice.Mode == turn.Named {
			calling.Allowed = []string{r.Choice.Tool.Name}
		}
	} else if r.Choice.Mode == turn.None {
		out.Tools = nil
	}
	return rawjson.Append(dst, out)
}

func encodeThinking(in turn.Thinking, t *fit.Target) thinkingConfig {
	if t.Thinking == profile.ThinkingBudget && in.Mode != turn.ModelDefault {
		return thinkingConfig{IncludeThoughts: in.Mode == turn.On, Budget: new(integer(in.Budget))}
	}
	return thinkingConfig{IncludeThoughts: in.Mode == turn.On, Level: enum(in.Effort)}
}

func encodePrompt(r *turn.Request, t *fit.Target) *request {
	out := new(request)
	var offered tool
	for _, in := range r.Tools {
		if in.Kind == turn.WebSearch {
			offered.Search = rawjson.Value("{}")
			t.Note("web_search.domains", len(in.Search.Allowed)+len(in.Search.Blocked) > 0)
			continue
		}
		t.Note("strict", in.Strict)
		offered.Functions = append(offered.Functions, declaration{Name: in.Name, Description: in.Description, Schema: in.Schema})
	}
	if len(r.Tools) > 0 {
		out.Tools = []tool{offered}
	}

	system, rest := r.Prompt()
	if len(system) > 0 {
		out.System = &content{Parts: userParts(system, t)}
	}
	for _, m := range rest {
		if m.Role == turn.Assistant {
			out.Contents = append(out.Contents, content{Role: modelRole, Parts: modelParts(m.Parts, t)})
			continue
		}
		// Vertex refuses anything else in a turn of results.
		n := 0
		for n < len(m.Parts) && m.Parts[n].Kind == turn.Result {
			n++
		}
		for _, parts := range [][]turn.Part{m.Parts[:n], m.Parts[n:]} {
			if len(parts) > 0 {
				out.Contents = append(out.Contents, content{Role: "user", Parts: userParts(parts, t)})
			}
		}
	}
	return out
}

// modelParts puts each signature back on the part that followed it.
func modelParts(parts []turn.Part, t *fit.Target) (out []part) {
	var signature string
	signed := false // the step is Gemini's own, and only its first call has a signature
	for _, p := range parts {
		switch p.Kind {
		case turn.Reasoning:
			signature = p.State.State
			continue
		case turn.Call:
			if signed = signed || signature != ""; !signed && t.SignedCalls {
				signature = turn.ForeignSignature
			}
			out = append(out, part{Call: &functionCall{callID(p, t), p.Tool.Name, turn.ArgumentsObject(p.Text)}, Signature: signature})
		default:
			out = append(out, part{Text: p.Text, Signature: signature})
		}
		signature = ""
	}
	return out
}

func userParts(parts []turn.Part, t *fit.Target) []part {
	out := make([]part, len(parts))
	for i, p := range parts {
		switch m := p.Media; {
		case p.Kind == turn.Result:
			field := "output"
			if p.Failed {
				field = "error"
			}
			var response rawjson.Object
			response.SetText(field, turn.Join(p.Content, turn.Text))
			out[i].Response = &functionResponse{ID: callID(p, t), Name: p.Tool.Name, Response: response.Value()}
		case m == nil:
			out[i].Text = p.Text
		case m.URL != "":
			out[i].File = &media{Type: cmp.Or(m.Type, imageType(m.URL)), URI: m.URL}
		default:
			out[i].Inline = &media{Type: m.Type, Data: m.Data}
		}
	}
	return out
}

func callID(p turn.Part, t *fit.Target) string {
	if t.NoCallIDs {
		return ""
	}
	return p.ID
}

// imageType guesses what other protocols leave unsaid and this one requires.
func imageType(url string) string {
	url, _, _ = strings.Cut(url, "?")
	switch ext := strings.ToLower(path.Ext(url)); ext {
	case ".png", ".webp", ".gif", ".heic":
		return "image/" + ext[1:]
	default:
		return "image/jpeg"
	}
}
