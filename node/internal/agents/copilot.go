package agents

import (
	"slices"
	"strconv"
	"strings"
)

func copilot() Agent {
	return Agent{
		Name: "copilot", Title: "Copilot CLI", aliases: []string{"copilot-cli"},
		program: "copilot", install: "`npm install -g @github/copilot`",
		modelFlags: []string{"--model"}, asksForTokens: true,
		prepare: prepareCopilot,
		setup: func(l Link) []Step {
			steps := []Step{exports(copilotVariables(l)...), conversationFunction("copilot", copilotHeaders, "\n")}
			if l.MCP != "" {
				steps = append(steps, Step{"Merge into ~/.copilot/mcp-config.json", asJSON(copilotServers(l))})
			}
			return steps
		},
	}
}

// prepareCopilot removes all that describes another provider, whose token or headers would be sent.
func prepareCopilot(l *launch) error {
	l.Env = slices.DeleteFunc(slices.Clone(l.Env), func(pair string) bool { return strings.HasPrefix(pair, "COPILOT_PROVIDER_") })
	for pair := range slices.Chunk(copilotVariables(l.Link), 2) {
		l.set(pair[0], pair[1])
	}
	l.set(copilotHeaders, l.get(copilotHeaders)+"\n"+conversationHeader())
	if l.MCP != "" {
		l.prepend("--additional-mcp-config", "@"+l.write("mcp.json", asJSON(copilotServers(l.Link))))
	}
	return nil
}

const copilotHeaders = "COPILOT_PROVIDER_HEADERS"

// copilotVariables returns each name and then its value.
func copilotVariables(l Link) []string {
	pairs := []string{"COPILOT_PROVIDER_BASE_URL", l.v1(), "COPILOT_MODEL", l.Model.ID}
	// It introduces itself only in the prompt of a conversation's own turns.
	pairs = append(pairs, copilotHeaders, "X-Title: Copilot CLI")
	if l.Key == "" {
		pairs = append(pairs, "COPILOT_PROVIDER_API_KEY_COMMAND", tokenCommand(l)) // It runs for each request.
	} else {
		pairs = append(pairs, "COPILOT_PROVIDER_API_KEY", l.Key)
	}
	if l.Model.Window > 0 {
		pairs = append(pairs, "COPILOT_PROVIDER_MAX_PROMPT_TOKENS", strconv.Itoa(l.Model.Window))
	}
	return append(pairs, "COPILOT_PROVIDER_MAX_OUTPUT_TOKENS", strconv.Itoa(l.Model.replyLimit()))
}

func copilotServers(l Link) object {
	return object{"mcpServers": object{label: overlay(mcpServer(l, l.Key), object{"type": string(l.MCP), "tools": []string{"*"}})}}
}
