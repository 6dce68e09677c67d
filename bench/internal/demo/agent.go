package demo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/bench/internal/fleet"
	"github.com/spillway-gateway/spillway/bench/internal/load"
)

// An agent holds one long conversation after another, as a coding agent does.
type agent struct {
	client, team, key string
	dialect
	model string
}

// A dialect is how one kind of agent calls the gateway.
type dialect struct {
	userAgent, route string
	// history names the field that holds the conversation, and more is the rest
	// of the body.
	history, more string
	// end is in a stream only if that was completed.
	end string
}

func newAgents() []agent {
	claudeCode := dialect{"claude-cli (simulated)", "/v1/messages", "messages", `"max_tokens":2048,"cache_control":{"type":"ephemeral"}`, "message_stop"}
	codex := dialect{"codex (simulated)", "/v1/responses", "input", `"max_output_tokens":2048,"store":false`, "response.completed"}
	cline := dialect{"cline (simulated)", "/v1/chat/completions", "messages", `"max_tokens":2048`, `"finish_reason":"stop"`}
	openCode := cline
	openCode.userAgent = "opencode (simulated)"
	return []agent{
		{"api-server", "platform", newKey(), claudeCode, "claude-sonnet-5"},
		{"migrations", "platform", newKey(), claudeCode, "claude-sonnet-5"},
		{"ci-fixer", "platform", newKey(), codex, "gpt-5.5"},
		{"web-app", "product", newKey(), claudeCode, "claude-sonnet-5"},
		{"mobile-app", "product", newKey(), codex, "gpt-5.4"},
		{"code-review", "product", newKey(), cline, "claude-sonnet-5"},
		{"evals", "research", newKey(), claudeCode, "claude-opus-5"},
		{"notebooks", "research", newKey(), openCode, "gemini-3.8-flash"},
	}
}

func newKey() string { return "sw_demo_" + strings.ToLower(rand.Text()) }

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// converse takes the turns of one conversation, with a pause for thought before each.
func (a agent) converse(ctx context.Context, d *Demo) {
	id := strings.ToLower(rand.Text()[:12])
	history := []message{{"user", "Task " + id + sourceCode(200+mathrand.N(400))}}
	for range 8 + mathrand.N(16) {
		if !load.Sleep(ctx, 100*time.Millisecond+mathrand.N(2*time.Second)) {
			return
		}
		a.turn(ctx, d, a.request(d.URL, id, history))
		history = append(history, message{"assistant", "I will read the next file."}, message{"user", sourceCode(5 + mathrand.N(60))})
	}
}

func sourceCode(lines int) string {
	var b strings.Builder
	for range lines {
		fmt.Fprintf(&b, "\nif err := store.Put(ctx, key%d, value); err != nil { return err }", mathrand.N(1000))
	}
	return b.String()
}

// turn sends a request again only if its connection is cut, as when its node is
// killed. Any error that the gateway answers with counts as a failure.
func (a agent) turn(ctx context.Context, d *Demo, request load.Request) {
	err := d.client.Send(ctx, request, load.EndsWith(a.end)).Err
	for tries := 1; wasCut(err) && tries < nodes && ctx.Err() == nil; tries++ {
		d.retried.Add(1)
		err = d.client.Send(ctx, request, load.EndsWith(a.end)).Err
	}
	switch {
	case err == nil:
		d.answered.Add(1)
	case ctx.Err() == nil:
		d.failed.Add(1)
	}
}

// wasCut reports whether err is the connection's, and not the gateway's answer.
func wasCut(err error) bool {
	_, refused := errors.AsType[*fleet.StatusError](err)
	return err != nil && !refused && !errors.Is(err, load.ErrIncomplete)
}

func (a agent) request(url, id string, history []message) load.Request {
	text, _ := json.Marshal(history) // Any string can be encoded.
	// Nobody reads along, so the gateway can hide a break altogether.
	header := http.Header{"User-Agent": {a.userAgent}, "Session-Id": {id}, "X-Spillway-Headless": {"1"}}
	return load.Request{
		URL:    url + a.route,
		Key:    a.key,
		Header: header,
		Body:   fmt.Appendf(nil, `{"model":%q,"stream":true,%s,%q:%s}`, a.model, a.more, a.history, text),
	}
}
