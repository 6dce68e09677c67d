package ingress

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/httpjson"
	"github.com/spillway-gateway/spillway/node/internal/pool"
	"github.com/spillway-gateway/spillway/node/internal/safety"
	"github.com/spillway-gateway/spillway/providers"
)

// A modelList is at once OpenAI's list and Anthropic's page, so that one body
// serves every agent.
type modelList struct {
	Object  string  `json:"object"`
	Data    []model `json:"data"`
	HasMore bool    `json:"has_more"`
	FirstID *string `json:"first_id"`
	LastID  *string `json:"last_id"`
	// Codex is the list that Codex reads. It stays empty, since an entry must
	// hold a system prompt, which would replace Codex's own.
	Codex []struct{} `json:"models,omitzero"`
}

// A model gives its limits under each of the names that agents look for.
type model struct {
	ID          string    `json:"id"`
	Object      string    `json:"object"`
	Type        string    `json:"type"`
	DisplayName string    `json:"display_name"`
	OwnedBy     string    `json:"owned_by"`
	Created     int64     `json:"created"`
	CreatedAt   time.Time `json:"created_at"`

	ContextWindow       catalog.Count `json:"context_window,omitzero"`
	ContextLength       catalog.Count `json:"context_length,omitzero"`
	MaxInputTokens      int           `json:"max_input_tokens,omitzero"`
	MaxTokens           catalog.Count `json:"max_tokens,omitzero"`
	MaxCompletionTokens catalog.Count `json:"max_completion_tokens,omitzero"`

	Price *catalog.Price `json:"price,omitzero"`
	// SafetyCheck is set if Claude Code's safety check is answered, whichever model serves.
	SafetyCheck bool `json:"safety_check,omitzero"`
}

func (h *Handler) describe(client string, r catalog.Route) model {
	f := r.Facts()
	released, err := time.Parse(time.DateOnly, f.Released)
	if err != nil {
		released = time.Unix(0, 0).UTC()
	}
	return model{
		ID: r.Name, Object: "model", Type: "model",
		DisplayName: cmp.Or(f.DisplayName, r.Name),
		OwnedBy:     r.Targets[0].Provider,
		Created:     released.Unix(), CreatedAt: released,
		ContextWindow: f.ContextWindow, ContextLength: f.ContextWindow, MaxInputTokens: f.PromptLimit(),
		MaxTokens: f.MaxOutput, MaxCompletionTokens: f.MaxOutput,
		Price:       f.Price,
		SafetyCheck: safety.Covers(h.Catalog(), h.Router, client, r),
	}
}

func listing(r catalog.Route) providers.Listing {
	f := r.Facts()
	return providers.Listing{
		Name: r.Name, DisplayName: cmp.Or(f.DisplayName, r.Name), PromptLimit: f.PromptLimit(), MaxOutput: int(f.MaxOutput),
		Embeds: strings.Contains(r.Targets[0].Model(), "embed"),
	}
}

// claudeName matches the only ids that Claude Code keeps of a list.
var claudeName = regexp.MustCompile(`(?i)claude|anthropic`)

func isClaudeCode(r *http.Request) bool {
	return strings.HasPrefix(r.UserAgent(), "claude-code/") || strings.HasPrefix(r.UserAgent(), "claude-cli/")
}

// serveModels lists the models that the client may use, or describes one. Each reply can be encoded.
func (h *Handler) serveModels(w http.ResponseWriter, r *http.Request, id string) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		wrongMethod(w, r, http.MethodGet)
		return
	}
	w.Header().Set(nodeHeader, h.Node)
	protocol := providers.ProtocolAt(r.URL.Path, r.Header)
	lister, ownShape := providers.ListerOf(protocol)
	caller, failure := h.authenticate(r)
	if failure != nil {
		providers.WriteFailure(w, protocol, failure)
		return
	}
	client := caller.Name
	if id != "" {
		route, failure := h.Router.Model(client, id)
		switch {
		case failure != nil:
			providers.WriteFailure(w, protocol, failure)
		case ownShape:
			_ = httpjson.Write(w, http.StatusOK, jsontext.Value(lister.Model(listing(route))))
		default:
			_ = httpjson.Write(w, http.StatusOK, h.describe(client, route))
		}
		return
	}
	if ownShape {
		var all []providers.Listing
		for _, route := range h.Router.Models(client) {
			all = append(all, listing(route))
		}
		_ = httpjson.Write(w, http.StatusOK, jsontext.Value(lister.Models(all)))
		return
	}
	list := modelList{Object: "list"}
	for _, route := range h.Router.Models(client) {
		m := h.describe(client, route)
		if isClaudeCode(r) && !claudeName.MatchString(m.ID) {
			m.ID = pool.DiscoveryPrefix + m.ID
		}
		list.Data = append(list.Data, m)
	}
	if r.URL.Query().Has("client_version") {
		list.Codex = []struct{}{}
	}
	if n := len(list.Data); n > 0 {
		list.FirstID = &list.Data[0].ID
		list.LastID = &list.Data[n-1].ID
	}
	_ = httpjson.Write(w, http.StatusOK, list)
}
