//go:build unix

package agents

import (
	"os/exec"
	"regexp"
	"testing"
)

func TestEachRunAfterSetupIsAConversationOfItsOwn(t *testing.T) {
	function := conversationFunction("printenv", "HEADERS", ", ").Text
	shell := exec.Command("/bin/sh", "-ec", function+"printenv HEADERS; export HEADERS='X-Own: $1'; printenv HEADERS; echo $HEADERS")
	shell.Env = []string{"PATH=/usr/bin:/bin"}
	out, err := shell.CombinedOutput()
	ids := regexp.MustCompile(`^X-Session-Id: run-(\w{26})\nX-Session-Id: run-(\w{26}), X-Own: \$1\nX-Own: \$1\n$`).FindStringSubmatch(string(out))
	if err != nil || ids == nil || ids[1] == ids[2] {
		t.Errorf("%v: %s", err, out)
	}
}
