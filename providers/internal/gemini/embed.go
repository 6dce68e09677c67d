package gemini

import (
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/fit"
	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// conformEmbedding names the target in each request of a batch. One request goes as a batch of one.
func conformEmbedding(e *fit.Editor, r *protocol.Request) {
	if r.Route == embedOne {
		e.Apply(func(fields *rawjson.Object) bool {
			*fields = rawjson.Object{{Name: "requests", Value: rawjson.Array([]rawjson.Value{fields.Value()})}}
			return true
		})
	}
	e.Set("model", nil)
	e.Apply(rawjson.At("requests", func(request *rawjson.Object) bool { return request.SetText("model", resource(e.Model)) }))
}

// embeddingsFor returns a batch's reply as the client's route has it.
func embeddingsFor(r *protocol.Request, body []byte) ([]byte, error) {
	reply := rawjson.ParseObject(body)
	switch embeddings := reply.Array("embeddings"); {
	case len(embeddings) == 0:
		return nil, protocol.Lacking("embeddings")
	case r.Route == embedOne:
		reply.Delete("embeddings")
		reply.Set("embedding", embeddings[0])
		return reply.Value(), nil
	}
	return body, nil
}

type embedRequest struct {
	Model      string        `json:"model"`
	Content    content       `json:"content"`
	Dimensions integer       `json:"outputDimensionality,case:ignore"`
	Extra      rawjson.Value `json:",embed"` //nolint:staticcheck // It does not know this tag yet.
}

// DecodeEmbedding implements protocol.EmbeddingClient.
func (Protocol) DecodeEmbedding(body []byte, r *protocol.Request) (*turn.Embedding, error) {
	if r.Route != embedOne {
		body = rawjson.ParseObject(body).Get("requests")
	}
	var requests list[embedRequest]
	if err := rawjson.Unmarshal(body, &requests); err != nil {
		return nil, turn.Invalid("%v", err)
	}
	out := new(turn.Embedding)
	for i, in := range requests {
		if i > 0 && int(in.Dimensions) != out.Dimensions {
			return nil, turn.Untranslatable("a batch with more than one outputDimensionality")
		}
		out.Dimensions = int(in.Dimensions)
		var texts []string
		for _, p := range in.Content.Parts {
			if p.Text == "" {
				return nil, turn.Untranslatable("an embedding of anything but text")
			}
			texts = append(texts, p.Text)
		}
		out.Texts = append(out.Texts, strings.Join(texts, "\n"))
		for _, m := range rawjson.ParseObject(in.Extra) {
			out.Omitted.Add(m.Name)
		}
	}
	return out, nil
}

// EncodeVectors implements protocol.EmbeddingClient.
func (Protocol) EncodeVectors(vectors []rawjson.Value, r *protocol.Request) []byte {
	for i, v := range vectors {
		vectors[i] = rawjson.Object{{Name: "values", Value: v}}.Value()
	}
	if r.Route == embedOne {
		return rawjson.Object{{Name: "embedding", Value: vectors[0]}}.Value()
	}
	return rawjson.Object{{Name: "embeddings", Value: rawjson.Array(vectors)}}.Value()
}
