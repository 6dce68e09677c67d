//go:build agents && linux

package agents

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/providers/simulator"
)

var everyLab = flag.Bool("every-lab", false, "break each agent's replies on every protocol, and not only its own, and run Kilo in every test")

// notice is the line that a person sees after a break.
const notice = "[Spillway: the reply broke off here, and starts again.]"

// labsToBreak returns the labs on which an agent's replies are broken. A test
// that runs inside its namespaces has been chosen already, and has no flags.
func labsToBreak(a agent) []lab {
	if *everyLab || os.Getenv(programVariable) != "" {
		return everyProtocol()
	}
	return []lab{homeLab(a)}
}

// quickAgents leaves out Kilo unless all are asked for. It takes the longest to
// start, and OpenCode, of which it is a fork, is among the rest.
func quickAgents() []agent {
	all := *everyLab || os.Getenv(programVariable) != ""
	return slices.DeleteFunc(everyAgent(), func(a agent) bool { return !all && a.name == kilo().name })
}

// everyBreak returns each way to break a stream at each boundary.
func everyBreak() []simulator.Fault {
	var breaks []simulator.Fault
	for _, at := range simulator.Boundaries() {
		for _, kind := range []simulator.FaultKind{simulator.Cut, simulator.Truncate, simulator.ErrorHalfway, simulator.StallHalfway} {
			breaks = append(breaks, simulator.Fault{Kind: kind, At: at})
		}
	}
	return breaks
}

// A chain is a task of many turns. Each reply has thinking, text and two calls,
// each of which adds its own line to a log.
type chain struct {
	*rig
	script simulator.Script
}

const callsInTurn = 2

func newChain(r *rig, turns int) *chain {
	c := &chain{r, simulator.Script{Thinking: "Two more lines are due.", Answer: answer}}
	for turn := range turns {
		step := simulator.Step{Text: textOf(turn)}
		for i := range callsInTurn {
			step.Calls = append(step.Calls, r.agent.shell(fmt.Sprintf("echo %s >> ran.log", lineOf(turn*callsInTurn+i))))
		}
		c.script.Steps = append(c.script.Steps, step)
	}
	ending := r.script().Steps
	c.script.Steps = append(c.script.Steps, ending[len(ending)-1])
	for _, sim := range r.sims {
		sim.SetScript(c.script)
	}
	return c
}

func textOf(turn int) string { return fmt.Sprintf("Turn %02d adds its two lines now.", turn) }
func lineOf(call int) string { return fmt.Sprintf("call-%02d", call) }

// turns returns how many replies have calls. One more has the answer.
func (c *chain) turns() int { return len(c.script.Steps) - 1 }

// strike has the first attempt at a turn meet a fault.
func (c *chain) strike(turn int, f simulator.Fault) {
	f.FromStep = turn * callsInTurn
	f.Count = 1
	c.sims[0].Inject(f)
}

// newBrokenChain has every break in it, one to a turn, and one more in the answer.
// The first turn is spared, as a side request would take its fault.
func newBrokenChain(t *testing.T, a agent, l lab) *chain {
	breaks := everyBreak()
	const allowsBoth = `{"verdicts": [{"call": 1, "verdict": "allow"}, {"call": 2, "verdict": "allow"}]}`
	c := newChain(newRig(t, a, plan{labs: []lab{l}, keys: 2, idle: time.Second, judge: allowsBoth}), 1+len(breaks))
	for i, f := range append(breaks, simulator.Fault{Kind: simulator.Cut, At: simulator.InText}) {
		c.strike(1+i, f)
	}
	return c
}

// shell returns the call by which an agent runs a command.
func (a agent) shell(command string) simulator.Call {
	call := map[string]simulator.Call{
		"claude":   {Tool: "Bash", Input: `{"command":%q}`},
		"codex":    {Tool: "exec_command", Input: `{"cmd":%q}`},
		"cline":    {Tool: "run_commands", Input: `{"commands":[%q]}`},
		"opencode": {Tool: "bash", Input: `{"command":%q}`},
		"kilo":     {Tool: "bash", Input: `{"command":%q}`},
		"pi":       {Tool: "bash", Input: `{"command":%q}`},
		"copilot":  {Tool: "bash", Input: `{"command":%q,"description":"Add a line"}`},
		"gemini":   {Tool: "run_shell_command", Input: `{"command":%q}`},
		"qwen":     {Tool: "run_shell_command", Input: `{"command":%q}`},
		"cn":       {Tool: "Bash", Input: `{"command":%q}`},
	}[a.command]
	call.Input = fmt.Sprintf(call.Input, command)
	return call
}

// checkRanOnce checks that the task is done, and that each call ran once.
func (c *chain) checkRanOnce() {
	c.t.Helper()
	var want []string
	for call := range c.turns() * callsInTurn {
		want = append(want, lineOf(call))
	}
	log, _ := os.ReadFile(filepath.Join(c.project, "ran.log"))
	if ran := slices.Sorted(slices.Values(strings.Fields(string(log)))); !slices.Equal(ran, want) {
		c.t.Errorf("the calls that ran are %v, want each of %d once", ran, len(want))
	}
	if !strings.Contains(c.read("stdout"), answer) {
		c.t.Errorf("the agent did not print the answer %q", answer)
	}
}

// checkUnbroken checks that every break struck, and that neither the agent nor the
// lab can tell. The agent should have made so many requests after its first turn.
func (c *chain) checkUnbroken(requests int) {
	t := c.t
	t.Helper()
	c.checkRanOnce()
	// Codex offers its tools even in the request for a title, which has no history.
	later := slices.DeleteFunc(c.checkNoErrors(), func(x *exchange) bool { return !strings.Contains(x.request, textOf(0)) })
	if len(later) != requests {
		t.Errorf("the agent made %d requests after its first turn, want %d and no retry", len(later), requests)
	}

	var last simulator.Request
	struck := map[int]bool{}
	for _, q := range c.sims[0].Requests() {
		switch {
		case !strings.Contains(q.Body, `"tools":[{`):
		case q.Outcome == "served":
			last = q
		case !q.Thinking:
			t.Errorf("the reply at step %d had no thinking to break", q.Step)
		default:
			struck[q.Step/callsInTurn] = true
		}
	}
	for turn := range c.turns() {
		if !struck[turn+1] {
			t.Errorf("turn %d was not broken", turn+1)
		}
		opening, _, _ := strings.Cut(textOf(turn), " its")
		if n := strings.Count(last.Body, opening); n != 1 || !strings.Contains(last.Body, textOf(turn)) {
			t.Errorf("the lab was sent %q %d times, want only the attempt that succeeded", opening, n)
		}
	}
	if strings.Contains(last.Body, notice) {
		t.Errorf("the lab was sent a notice:\n%s", tail(last.Body))
	}
}

// The agents are said to be watched here, so they must make one reply of two
// attempts. Claude Code and Codex do that at a terminal instead.
func TestNoAgentSeesABreak(t *testing.T) {
	t.Parallel()
	for _, a := range quickAgents() {
		for _, l := range labsToBreak(a) {
			isolated(t, a.name+"_on_"+l.String(), a, func(t *testing.T) {
				// These three ask about a command that redirects its output, whatever tools are allowed.
				if a.command == "gemini" || a.command == "qwen" {
					a.args = []string{"--yolo", "-p", task}
				}
				if a.command == "kilo" {
					a.args = append(a.args, "--auto")
				}
				c := newBrokenChain(t, a, l)
				// Gemini CLI would ask a model whether so many like turns are a loop.
				c.write(".gemini/settings.json", `{"model": {"disableLoopDetection": true}}`)
				c.balancer.watched = a.command != "claude" && a.command != "codex"
				if err := c.attempt(); err != nil {
					t.Error(err)
				}
				c.checkUnbroken(c.turns())
				replays := func(x *exchange) bool { return strings.Contains(x.request, notice) }
				if got := slices.ContainsFunc(c.balancer.exchanges, replays); got != c.balancer.watched {
					t.Errorf("the agent sent a notice back: %t, want %t", got, c.balancer.watched)
				}
			})
		}
	}
}

// A script would take an abandoned attempt for part of the answer.
func TestRunPrintsOnlyTheAnswerOfAHeadlessAgent(t *testing.T) {
	t.Parallel()
	a := continueCLI()
	isolated(t, a.name, a, func(t *testing.T) {
		c := newChain(newRig(t, a, plan{labs: []lab{homeLab(a)}, start: bySpillwayRun()}), 1)
		c.strike(1, simulator.Fault{Kind: simulator.Cut, At: simulator.InText})
		if err := c.attempt(); err != nil {
			t.Error(err)
		}
		c.checkUnbroken(1)
		if got := strings.TrimSpace(c.read("stdout")); got != answer {
			t.Errorf("it printed %q, want only the answer", got)
		}
	})
}
