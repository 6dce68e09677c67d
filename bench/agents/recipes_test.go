//go:build agents && linux

package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// An agent is a release and one way to run it: headless, with the permissions
// that it starts with at a terminal, and with telemetry and updates off.
type agent struct {
	name string
	release
	// recorded is its name in the ledger.
	recorded string
	// model is the name that it asks for. Some agents shape requests by it.
	model string
	// route ends the path that it posts to, and mark is a text that sets its requests apart
	// from its other shapes.
	route, mark string
	// command is what a user types, and a name that spillway knows it by.
	command string
	// env and args have it do the task, wherever it is pointed.
	env, args []string
	// allowances are those of args that answer for a person, who would be asked before it writes.
	allowances []string
	// onlyReads is set if its task is to read files, since it may not write them.
	onlyReads bool
	// configure points it at the gateway by hand, as its own manual would. If it is
	// nil, spillway run does.
	configure func(*session) error
}

const (
	messagesRoute  = "/v1/messages"
	chatRoute      = "/v1/chat/completions"
	responsesRoute = "/v1/responses"
	geminiRoute    = ":streamGenerateContent"
	mcpRoute       = "/v1/mcp"
)

// inDefaultMode returns the agent with no flag that widens what it may do.
func (a agent) inDefaultMode() agent {
	a.args = slices.DeleteFunc(slices.Clone(a.args), func(arg string) bool { return slices.Contains(a.allowances, arg) })
	a.onlyReads = a.allowances != nil
	return a
}

// everyAgent returns each agent in its most common shape.
func everyAgent() []agent {
	return []agent{claudeCode(), codexWithPatches(), geminiCLI(), copilotCLI(), cline(), openCode(), kilo(), qwenCode(), pi(), continueCLI()}
}

func claudeCode() agent {
	return agent{
		name:    "claude-code",
		release: release{"@anthropic-ai/claude-code", "2.1.358", "@anthropic-ai/claude-code-linux-{arch}/claude"},
		model:   "claude-sonnet-5", route: messagesRoute, mark: `"defer_loading":true`,
		command: "claude", recorded: "claude-code",
		env:  []string{"DISABLE_TELEMETRY=1", "DISABLE_ERROR_REPORTING=1", "DISABLE_AUTOUPDATER=1"},
		args: []string{"-p", task, "--permission-mode", "auto", "--output-format", "stream-json", "--verbose", "--debug-file", filepath.Join(os.TempDir(), "debug")},
		configure: func(s *session) error {
			s.env = append(s.env, "ANTHROPIC_BASE_URL="+s.url, "ANTHROPIC_API_KEY="+s.key, "ANTHROPIC_MODEL="+s.model,
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
			return nil
		},
	}
}

// Codex offers its tools in one of three shapes, by the name of the model.
func codexWithFunctions() agent { return codex("codex-functions", "coder", `"type":"namespace"`) }
func codexWithPatches() agent   { return codex("codex-patches", "gpt-5.5", `"type":"tool_search"`) }
func codexWithScripts() agent {
	return codex("codex-scripts", "gpt-6.1-sol", `"type":"additional_tools"`)
}

func codex(name, model, mark string) agent {
	return agent{
		name:    name,
		release: release{"@openai/codex", "0.177.3", "@openai/codex/bin/codex.js"},
		model:   model, route: responsesRoute, mark: mark,
		command: "codex", recorded: "codex",
		args: []string{"exec", "--json", "--skip-git-repo-check", "--sandbox", "workspace-write", task},
		configure: func(s *session) error {
			s.write(".codex/config.toml", fmt.Sprintf(`
model = %q
model_provider = "spillway"
check_for_update_on_startup = false
[analytics]
enabled = false
[feedback]
enabled = false
[model_providers.spillway]
name = "Spillway"
base_url = "%s/v1"
env_key = "SPILLWAY_API_KEY"
wire_api = "responses"
`, s.model, s.url))
			s.env = append(s.env, "SPILLWAY_API_KEY="+s.key)
			return nil
		},
	}
}

func cline() agent {
	return agent{
		name:    "cline",
		release: release{"cline", "3.0.76", "@cline/cli-linux-{arch}/bin/cline"},
		model:   "coder", route: chatRoute,
		command: "cline", recorded: "cline",
		env:  []string{"CLINE_NO_AUTO_UPDATE=1"},
		args: []string{"--json", task},
		configure: func(s *session) error {
			s.write(".cline/data/settings/global-settings.json", `{"telemetryOptOut": true, "autoUpdateEnabled": false}`)
			return s.exec("auth", "-p", "openai-compatible", "-k", s.key, "-m", s.model, "-b", s.url+"/v1")
		},
	}
}

func openCode() agent { return openCodeWith("opencode", "@ai-sdk/openai-compatible", chatRoute) }

func openCodeByMessages() agent {
	return openCodeWith("opencode-messages", "@ai-sdk/anthropic", messagesRoute)
}

func openCodeByResponses() agent {
	return openCodeWith("opencode-responses", "@ai-sdk/openai", responsesRoute)
}

// openCodeWith picks OpenCode's protocol by one of the packages built into it.
func openCodeWith(name, sdk, route string) agent {
	return agent{
		name:    name,
		release: release{"opencode-ai", "1.19.5", "opencode-linux-{arch}/bin/opencode"},
		model:   "coder", route: route,
		command: "opencode", recorded: "opencode",
		env: []string{"npm_config_offline=true", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1",
			"OPENCODE_DISABLE_LSP_DOWNLOAD=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_DISABLE_CLAUDE_CODE=1"},
		args: []string{"run", "--pure", "--format", "json", task},
		configure: func(s *session) error {
			config := s.write("opencode.json", fmt.Sprintf(`{
  "model": "spillway/%[1]s", "enabled_providers": ["spillway"], "autoupdate": false, "share": "disabled",
  "permission": {"edit": "allow", "bash": "allow"},
  "provider": {"spillway": {
    "npm": %[2]q, "name": "Spillway",
    "options": {"baseURL": "%[3]s/v1", "apiKey": "{env:SPILLWAY_API_KEY}"},
    "models": {%[1]q: {"limit": {"context": 200000, "output": 32000}}}}}}`, s.model, sdk, s.url))
			s.env = append(s.env, "SPILLWAY_API_KEY="+s.key, "OPENCODE_CONFIG="+config)
			return nil
		},
	}
}

func continueCLI() agent {
	return agent{
		name:    "continue",
		release: release{"@continuedev/cli", "1.5.47", "@continuedev/cli/dist/cn.js"},
		model:   "coder", route: chatRoute,
		command: "cn", recorded: "continue",
		env:  []string{"CONTINUE_METRICS_ENABLED=0", "CONTINUE_CLI_ENABLE_TELEMETRY=0"},
		args: []string{"--auto", "-p", task},
		configure: func(s *session) error {
			s.write(".continue/config.yaml", fmt.Sprintf(`
name: spillway
version: 1.0.0
schema: v1
models:
  - name: spillway
    provider: openai
    model: %s
    apiBase: %s/v1
    apiKey: %s
    roles: [chat, edit, apply]
    capabilities: [tool_use]
`, s.model, s.url, s.key))
			return nil
		},
	}
}

// Headless, Gemini CLI, Copilot CLI and Qwen Code refuse what they would ask a person about.
// So they are told the answers, for the tools that the tasks need.
func geminiCLI() agent {
	allowances := []string{"--allowed-tools=write_file,run_shell_command"}
	return agent{
		name:    "gemini",
		release: release{"@google/gemini-cli", "0.72.0", "@google/gemini-cli/bundle/gemini.js"},
		model:   "coder", route: geminiRoute,
		command: "gemini", recorded: "gemini-cli",
		env:  []string{"GEMINI_CLI_TRUST_WORKSPACE=true"},
		args: append(allowances, "-p", task), allowances: allowances,
	}
}

func copilotCLI() agent {
	allowances := []string{"--allow-tool=write", "--allow-tool=shell"}
	return agent{
		name:    "copilot",
		release: release{"@github/copilot", "1.0.102", "@github/copilot-linux-{arch}/copilot"},
		model:   "coder", route: chatRoute,
		command: "copilot", recorded: "copilot-cli",
		env:  []string{"COPILOT_OFFLINE=true"},
		args: append(allowances, "-p", task), allowances: allowances,
	}
}

func kilo() agent {
	return agent{
		name:    "kilo",
		release: release{"@kilocode/cli-linux-{arch}", "7.7.9", "@kilocode/cli-linux-{arch}/bin/kilo"},
		model:   "coder", route: chatRoute,
		command: "kilo", recorded: "kilo",
		env: []string{"npm_config_offline=true", "KILO_DISABLE_AUTOUPDATE=1", "KILO_DISABLE_MODELS_FETCH=1", "KILO_DISABLE_LSP_DOWNLOAD=1",
			"KILO_DISABLE_DEFAULT_PLUGINS=1", "KILO_TELEMETRY_LEVEL=off"},
		args: []string{"run", "--pure", "--format", "json", task},
	}
}

func qwenCode() agent {
	allowances := []string{"--approval-mode=auto", "--allowed-tools=edit,write_file,run_shell_command"}
	// These turn off its memory, whose own tool loop would follow the script too.
	defaults, _ := filepath.Abs("testdata/qwen.json")
	return agent{
		name:    "qwen",
		release: release{"@qwen-code/qwen-code", "0.24.4", "@qwen-code/qwen-code/cli-entry.js"},
		model:   "coder", route: chatRoute,
		command: "qwen", recorded: "qwen-code",
		env:  []string{"QWEN_USAGE_STATISTICS_ENABLED=false", "QWEN_CODE_SYSTEM_DEFAULTS_PATH=" + defaults},
		args: append(allowances, "-p", task), allowances: allowances,
	}
}

func pi() agent {
	return agent{
		name:    "pi",
		release: release{"@earendil-works/pi-coding-agent", "1.10.0", "@earendil-works/pi-coding-agent/dist/bundle/cli.js"},
		model:   "coder", route: chatRoute,
		command: "pi", recorded: "pi",
		env:  []string{"PI_OFFLINE=1"},
		args: []string{"-p", task},
	}
}
