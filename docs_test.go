package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/spillway-gateway/spillway/bench"
	"github.com/spillway-gateway/spillway/node/cli"
)

var (
	link       = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notAnchor  = regexp.MustCompile(`[^\w -]`)
	codeBlocks = regexp.MustCompile("(?s)```.*?```")
)

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	for page, text := range manual(t) {
		for _, match := range link.FindAllStringSubmatch(codeBlocks.ReplaceAllString(text, ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !hasAnchor(target, anchor) {
				t.Errorf("%s: %s leads nowhere", page, match[0][1:])
			}
		}
	}
}

func hasAnchor(page, anchor string) bool {
	text, _ := os.ReadFile(page) // what cannot be read has none
	for _, match := range heading.FindAllStringSubmatch(string(text), -1) {
		if strings.ReplaceAll(notAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

// commandLine matches a command's words and flags, up to the end of its line, its code span or its part of a pipe.
var commandLine = regexp.MustCompile("(?m)(?:^|`|[|$&] |\\./|=\\S* )spillway ([a-z][^`|>#&\n]*)")

func TestCommandsInTheManualExist(t *testing.T) {
	// A command of the test's own is the way to the root of them all.
	var root *cobra.Command
	reach := &cobra.Command{Use: "reach", Run: func(self *cobra.Command, _ []string) { root = self.Root() }}
	defer func(args []string) { os.Args = args }(os.Args)
	os.Args = []string{"spillway", reach.Use}
	if code := cli.Main(append(bench.Commands(), reach)...); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	for page, text := range manual(t) {
		for _, match := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
			if word := unknownWord(root, strings.Fields(match[1])); word != "" {
				t.Errorf("%s: `spillway %s` has no %s", page, match[1], word)
			}
		}
	}
}

// unknownWord returns the first of some arguments that names a command or a flag that does not exist.
func unknownWord(root *cobra.Command, words []string) string {
	command, rest, err := root.Find(words)
	if err != nil || command == root {
		return words[0]
	}
	for _, word := range rest {
		if command.Name() == "run" && slices.Contains([]string{"claude", "codex"}, word) {
			break // The rest is the agent's.
		}
		name, isFlag := strings.CutPrefix(word, "--")
		name, _, _ = strings.Cut(name, "=")
		if isFlag && name != "help" && command.Flag(name) == nil {
			return word
		}
	}
	return ""
}

// manual returns the text of each page.
func manual(t *testing.T) map[string]string {
	t.Helper()
	names, _ := filepath.Glob("docs/*.md") // the pattern is well formed
	pages := map[string]string{}
	for _, name := range append(names, "README.md") {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		pages[name] = string(text)
	}
	return pages
}
