package agents

import (
	"crypto/rand"
	"fmt"
	"strings"
)

// Gemini CLI and Copilot CLI name no conversation, so each of their runs is made one.
// The gateway would go by its opening, which changes at each compaction.
const conversationPrefix = "X-Session-Id: run-"

func conversationHeader() string { return conversationPrefix + strings.ToLower(rand.Text()) }

// conversationFunction returns a shell function that stands in for a program, and
// adds the header to those in a variable. Neither agent can make an id by a setting.
func conversationFunction(program, variable, separator string) Step {
	const random = `$(od -An -N13 -tx1 /dev/urandom | tr -d ' \n')`
	return Step{
		"Add this too, in place of any alias of that name, so that the ledger has each run as one conversation",
		fmt.Sprintf("%s() {\n  %s=\"%s%s${%[2]s:+%[5]s$%[2]s}\" command %[1]s \"$@\"\n}\n", program, variable, conversationPrefix, random, separator),
	}
}
