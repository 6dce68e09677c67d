//go:build agents && linux

package agents

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/bench/internal/fleet/fleettest"
	"github.com/spillway-gateway/spillway/providers/simulator"
)

// installCommands puts the agent and spillway on the session's PATH.
func (s *session) installCommands(a agent) {
	bin := filepath.Join(os.TempDir(), "bin")
	if err := os.Mkdir(bin, 0o700); os.IsExist(err) {
		return
	} else if err != nil {
		s.t.Fatal(err)
	}
	for name, program := range map[string]string{a.command: os.Getenv(programVariable), "spillway": fleettest.Binary(s.t)} {
		if err := os.Symlink(program, filepath.Join(bin, name)); err != nil {
			s.t.Fatal(err)
		}
	}
	s.env = append(s.env, "PATH="+bin+":"+os.Getenv("PATH"))
}

// spillway runs a command as a user of a gateway on another machine would.
func (r *rig) spillway(args ...string) error {
	r.installCommands(r.agent)
	return r.run("/usr/bin/env", slices.Concat([]string{"SPILLWAY_URL=" + r.url, "SPILLWAY_API_KEY=" + r.key, "spillway"}, args)...)
}

func bySpillwayRun(flags ...string) func(*rig) error {
	return func(r *rig) error {
		return r.spillway(slices.Concat([]string{"run", "--model", r.model}, flags, []string{r.agent.command}, r.agent.args)...)
	}
}

func TestRunFromAnEmptyHome(t *testing.T) {
	t.Parallel()
	for _, a := range quickAgents() {
		l := awayLab(a, 0)
		isolated(t, a.name+"_on_"+l.String(), a, func(t *testing.T) {
			r := newRig(t, a, plan{labs: []lab{l}, start: bySpillwayRun()})
			// Claude Code and Codex shape requests by the model, and meet auto in TestAgentsCallAnMCPTool.
			if a.route == chatRoute || a.route == geminiRoute {
				r.model = "auto"
			}
			taken := r.complete()
			r.checkCached()
			r.checkWindow()
			if r.model == "auto" {
				r.checkUnderstood(taken[turns-1])
			}
			if left, _ := filepath.Glob(filepath.Join(os.TempDir(), "spillway-run-*")); len(left) > 0 {
				t.Errorf("files that hold the key are left in %v", left)
			}
		})
	}
}

func TestRunOverTheUsersOwnSettings(t *testing.T) {
	t.Parallel()
	for _, a := range everyAgent() {
		l := awayLab(a, 1)
		isolated(t, a.name+"_on_"+l.String(), a, func(t *testing.T) {
			r := newRig(t, a, plan{labs: []lab{l}, start: bySpillwayRun("--mcp=stdio")})
			own := ownSettings(a)
			for name, text := range own {
				r.write(name, text)
			}
			r.env = append(r.env, "ANTHROPIC_API_KEY=sk-own", "ANTHROPIC_BASE_URL="+elsewhere, "OPENAI_API_KEY=sk-own", "OPENAI_BASE_URL="+elsewhere,
				"COPILOT_PROVIDER_TYPE=azure", "COPILOT_PROVIDER_BEARER_TOKEN=own")
			taken := r.complete()
			r.checkCached()
			r.checkWindow()
			r.checkListedTools()

			if !strings.Contains(taken[0].request, ownRule) {
				t.Error("the user's own rule did not reach the model")
			}
			for name, want := range own {
				if got, err := os.ReadFile(filepath.Join(r.home, name)); err != nil || string(got) != want {
					t.Errorf("%s has changed (%v):\n%s", name, err, got)
				}
			}
		})
	}
}

func TestWhatSetupPrintsWorks(t *testing.T) {
	t.Parallel()
	for _, a := range everyAgent() {
		l := awayLab(a, 2)
		isolated(t, a.name+"_on_"+l.String(), a, func(t *testing.T) {
			r := newRig(t, a, plan{labs: []lab{l}, start: bySpillwaySetup})
			r.checkRecorded(r.complete())
			r.checkCached()
			r.checkWindow()
			r.checkListedTools()
		})
	}
}

var inHome = regexp.MustCompile(`~/([\w./-]+)`)

// bySpillwaySetup saves each step in the file that it names, or else types it.
func bySpillwaySetup(r *rig) error {
	if err := r.spillway("setup", r.agent.command, "--model", r.model, "--mcp", "--json"); err != nil {
		return err
	}
	var steps []struct{ Do, Text string }
	if err := json.Unmarshal([]byte(r.read("stdout")), &steps); err != nil {
		return err
	}
	var typed strings.Builder
	for _, step := range steps {
		if file := inHome.FindStringSubmatch(step.Do); file != nil {
			r.write(file[1], step.Text)
		} else {
			typed.WriteString(step.Text)
		}
	}
	return r.run("/bin/bash", slices.Concat([]string{"-ec", typed.String() + `"$@"`, "bash", r.agent.command}, r.agent.args)...)
}

// checkWindow looks for the window where each agent shows it. Continue shows none.
// Nor do Gemini CLI and Qwen Code, which other tests see compact.
func (r *rig) checkWindow() {
	r.t.Helper()
	seen, want := r.read("stdout"), fmt.Sprint(`"contextWindow":`, window)
	switch r.agent.command {
	case "claude": // it keeps 20,000 tokens in reserve
		seen, want = r.read("debug"), fmt.Sprint("effectiveWindow=", window-20_000)
	case "codex": // it keeps a twentieth in reserve
		logs, _ := filepath.Glob(filepath.Join(r.home, ".codex/sessions/*/*/*/*.jsonl"))
		text, _ := os.ReadFile(strings.Join(logs, ""))
		seen, want = string(text), fmt.Sprint(`"model_context_window":`, window*95/100)
	case "opencode", "kilo", "pi": // it is told to cap a reply at a quarter
		_, q := r.served(0)
		seen, want = q.Body, fmt.Sprint(`okens":`, window/4)
	case "copilot":
		logs, _ := filepath.Glob(filepath.Join(r.home, ".copilot/session-state/*/events.jsonl"))
		text, _ := os.ReadFile(strings.Join(logs, ""))
		seen, want = string(text), fmt.Sprint(`"maxPromptTokens":`, window)
	case "cn", "gemini", "qwen":
		return
	}
	if !strings.Contains(seen, want) {
		r.t.Errorf("the agent shows no sign of the window, such as %s, but %q", want, regexp.MustCompile(`(?i)\w*(window|max\w*tokens)(":|=)\d+`).FindAllString(seen, 5))
	}
}

// A record is a request's row in the ledger.
type record struct{ Agent, Conversation, Why string }

func (r *rig) recordOf(x *exchange) (row record) {
	r.t.Helper()
	fleettest.Await(r.t, func() error {
		return r.fleet.Node(0).Admin(r.t.Context(), http.MethodGet, "requests/"+x.header.Get("X-Spillway-Request-Id"), nil, &row)
	})
	return row
}

// checkRecorded checks that the ledger has the turns as one conversation of the
// agent's, under the id that was sent for it.
func (r *rig) checkRecorded(taken []*exchange) {
	r.t.Helper()
	id := cmp.Or(taken[0].session, r.recordOf(taken[0]).Conversation)
	if named := r.agent.configure == nil; id == "" || named && taken[0].session == "" {
		r.t.Error("the conversation has no id")
	}
	for i, turn := range taken {
		if got := r.recordOf(turn); got.Agent != r.agent.recorded || got.Conversation != id {
			r.t.Errorf("turn %d is recorded as %q of %q, want %q of %q", i, got.Conversation, got.Agent, id, r.agent.recorded)
		}
	}
}

// checkUnderstood checks that auto found the user's words among the agent's own.
func (r *rig) checkUnderstood(turn *exchange) {
	r.t.Helper()
	record := r.recordOf(turn)
	if !strings.Contains(record.Why, "editing (the user's words) and kept the conversation") {
		r.t.Errorf("the record says: %s\nof a request that holds:\n%s", record.Why, regexp.MustCompile(`.{0,300}`+task+`.{0,300}`).FindString(turn.request))
	}
}

func (r *rig) checkListedTools() {
	r.t.Helper()
	if !slices.ContainsFunc(r.balancer.exchanges, func(x *exchange) bool {
		return x.path == mcpRoute && strings.Contains(x.reply.String(), `"name":"spillway_guard_check"`)
	}) {
		r.t.Error("the agent did not list the gateway's MCP tools")
	}
}

// These runs also ask for auto, and so show how the agents take a model that
// they do not know.
func TestAgentsCallAnMCPTool(t *testing.T) {
	t.Parallel()
	call := simulator.Step{Calls: []simulator.Call{{Tool: "spillway_guard_check", Input: `{"command":"git push --force"}`}}}
	for _, transport := range []string{"http", "stdio"} {
		claude, codex := claudeCode(), codexWithFunctions()
		claude.model = codex.model
		claude.args = append(claude.args, "--allowedTools", "mcp__spillway")
		// Claude Code offers a model the tools of a server once it has searched for them.
		search := simulator.Step{Calls: []simulator.Call{{Tool: "ToolSearch", Input: `{"query":"select:mcp__spillway__spillway_guard_check","max_results":1}`}}}
		for _, c := range []struct {
			agent
			steps []simulator.Step
			check func(*rig)
		}{
			{claude, []simulator.Step{search, call}, func(r *rig) { r.checkDiscovery(); r.checkTranscriptIsRead() }},
			{codex, []simulator.Step{call}, (*rig).checkCodexPrompt},
		} {
			isolated(t, c.command+"_by_"+transport, c.agent, func(t *testing.T) {
				r := newRig(t, c.agent, plan{labs: []lab{deepSeek()}, start: bySpillwayRun("--mcp=" + transport)})
				r.model = "auto"
				r.sims[0].SetScript(simulator.Script{Steps: c.steps, Answer: answer})
				if err := r.attempt(); err != nil || !strings.Contains(r.read("stdout"), answer) {
					t.Errorf("the agent did not finish: %v", err)
				}
				if _, q := r.served(len(c.steps)); !strings.Contains(q.Body, "force_push") {
					t.Errorf("the tool's verdict did not reach the model:\n%s", tail(q.Body))
				}
				var lastTurn *exchange
				for _, x := range r.balancer.exchanges {
					if x.turn {
						lastTurn = x
					}
					// Only the bridge is written in Go.
					if bridged := strings.HasPrefix(x.agent, "Go-http-client"); x.path == mcpRoute && bridged != (transport == "stdio") {
						t.Errorf("%s called the MCP server", x.agent)
					}
				}
				r.checkWindow()
				r.checkUnderstood(lastTurn)
				c.check(r)
			})
		}
	}
}

// checkDiscovery reads the models that Claude Code has kept for its /model menu.
func (r *rig) checkDiscovery() {
	text, err := os.ReadFile(filepath.Join(r.home, ".claude/cache/gateway-models.json"))
	for _, name := range []string{"coder", "auto:fast"} {
		if !strings.Contains(string(text), `"claude-code/`+name+`"`) {
			r.t.Errorf("Claude Code did not keep %s (%v): %s", name, err, text)
		}
	}
}

// checkTranscriptIsRead has the waste audit read what Claude Code wrote.
func (r *rig) checkTranscriptIsRead() {
	logs, _ := filepath.Glob(filepath.Join(r.home, ".claude/projects/*/*.jsonl"))
	transcript, _ := os.ReadFile(strings.Join(logs, ""))
	call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"spillway_audit_waste","arguments":{"log_base64":%q}}}`,
		base64.StdEncoding.EncodeToString(transcript))
	resp, err := r.fleet.Node(0).Post(r.t.Context(), mcpRoute, call, http.Header{"X-Api-Key": {r.key}, "Accept": {"application/json, text/event-stream"}})
	if err != nil {
		r.t.Fatal(err)
	}
	defer resp.Body.Close()
	if reply, _ := io.ReadAll(resp.Body); !strings.Contains(string(reply), `"calls":3,"findings":[]`) || strings.Contains(string(reply), "unpriced") {
		r.t.Errorf("the audit of three clean and priced calls says %s", reply)
	}
}

func (r *rig) checkCodexPrompt() {
	const shortest = 15_000 // Codex's own prompts are longer than this
	_, q := r.served(0)
	if prompt := regexp.MustCompile(`You are Codex(?:[^"\\]|\\.)*`).FindString(q.Body); len(prompt) < shortest {
		r.t.Errorf("Codex's system prompt is %d bytes long", len(prompt))
	}
	if strings.Contains(r.read("stdout"), "fallback metadata") {
		r.t.Error("Codex did not find the model in the list")
	}
}
