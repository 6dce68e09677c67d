package agents

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"
)

func gemini() Agent {
	return Agent{
		Name: "gemini", Title: "Gemini CLI", aliases: []string{"gemini-cli"},
		program: "gemini", install: "`npm install -g @google/gemini-cli`",
		modelFlags: []string{"--model", "-m"}, modelPrefix: geminiPrefix,
		prepare: prepareGemini,
		setup: func(l Link) []Step {
			return []Step{
				{"Merge into ~/.gemini/settings.json", asJSON(withGeminiServer(geminiSettings(l, object{}), l, l.Key))},
				// It reads only the nearest .env, so a project's would hide one in the home.
				exports("GOOGLE_GEMINI_BASE_URL", l.URL, "GEMINI_API_KEY", l.Key),
				conversationFunction("gemini", geminiHeaders, ", "),
			}
		},
	}
}

// prepareGemini gives it a home of its own, which is the user's but for the
// settings. It has no flag for those, and takes system settings only from root.
func prepareGemini(l *launch) error {
	const variable = "GEMINI_CLI_HOME"
	home := l.home(variable)
	own, err := load(filepath.Join(home, ".gemini", "settings.json"), true)
	if err != nil {
		return err
	}
	if err := l.mirror(home, ".gemini", "settings.json"); err != nil {
		return err
	}
	settings := withGeminiServer(geminiSettings(l.Link, own), l.Link, "${"+keyVariable+"}")
	// If a project's settings choose Google's own login, it stops and says so.
	overlay(settings, object{"security": object{"auth": object{"enforcedType": geminiAuth}}})
	l.write(filepath.Join(".gemini", "settings.json"), asJSON(settings))
	l.set(variable, l.dir)

	l.set("GOOGLE_GEMINI_BASE_URL", l.URL)
	l.set("GEMINI_API_KEY", l.Key)
	l.set("GEMINI_MODEL", geminiName(l.Model.ID))
	l.unset("GOOGLE_GENAI_API_VERSION")
	l.set(geminiHeaders, strings.TrimSuffix(conversationHeader()+", "+l.get(geminiHeaders), ", "))
	return nil
}

const (
	geminiAuth    = "gemini-api-key"
	geminiHeaders = "GEMINI_CLI_CUSTOM_HEADERS"
	// geminiWindow is what Gemini CLI assumes of a model.
	geminiWindow = 1 << 20
	// geminiPrefix keeps it from taking a name for an alias of its own. The gateway ignores it.
	geminiPrefix = "for-gemini/"
)

// geminiHelpers are the models that it asks for summaries, checks and sub-agents,
// whatever the model of the conversation.
var geminiHelpers = []string{"flash", "flash-lite", "gemini-3-pro-preview", "gemini-3-flash-preview", "gemini-3.1-flash-lite"}

func geminiName(model string) string {
	if slices.Contains([]string{"auto", "pro", "flash", "flash-lite"}, model) {
		return geminiPrefix + model
	}
	return model
}

// geminiSettings points own at the gateway, and keeps the rest.
func geminiSettings(l Link, own object) object {
	name := geminiName(l.Model.ID)
	model := object{"name": name}
	// It cannot be told a window, and does not compact after an overflow. It does
	// at a share of the window that it assumes, which by default is half.
	if share := 0.7 * float64(l.Model.Window) / geminiWindow; share > 0 && share < ownThreshold(own) {
		model["compressionThreshold"] = math.Round(share*1e4) / 1e4
	}

	var overrides []any
	for _, helper := range geminiHelpers {
		if !slices.ContainsFunc(l.Models, func(m Model) bool { return m.ID == helper }) {
			overrides = append(overrides, object{"match": object{"model": helper}, "modelConfig": object{"model": name}})
		}
	}
	configs, _ := own["modelConfigs"].(object)
	ownOverrides, _ := configs["customOverrides"].([]any)
	return overlay(own, object{
		"model":        model,
		"modelConfigs": object{"customOverrides": append(ownOverrides, overrides...)},
		"security":     object{"auth": object{"selectedType": geminiAuth}},
	})
}

// ownThreshold returns the share of its assumed window at which it would compact.
func ownThreshold(settings object) float64 {
	model, _ := settings["model"].(object)
	share, _ := model["compressionThreshold"].(float64)
	return cmp.Or(share, 0.5)
}

// withGeminiServer adds the MCP server to the settings of Gemini CLI or of Qwen Code, its fork.
func withGeminiServer(settings object, l Link, key string) object {
	if l.MCP == "" {
		return settings
	}
	server := mcpServer(l, key)
	if l.MCP == HTTP {
		server = object{"httpUrl": server["url"], "headers": server["headers"]}
	}
	if servers, ok := settings["mcpServers"].(object); ok {
		delete(servers, label)
	}
	return overlay(settings, object{"mcpServers": object{label: server}})
}
