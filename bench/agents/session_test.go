//go:build agents && linux

package agents

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/providers/simulator"
)

const (
	task        = "Create hello.txt"
	fileContent = "water over the spillway"
	answer      = "The file is written and checked."
	// turns is how many requests the task takes: write, read back, answer.
	turns = 3
)

// A session is one run of an agent, with an empty home and an empty repository.
type session struct {
	t               *testing.T
	url, key, model string
	home, project   string
	env             []string
}

func newSession(t *testing.T) *session {
	s := &session{t: t, home: filepath.Join(os.TempDir(), "home"), project: filepath.Join(os.TempDir(), "project")}
	s.env = []string{
		"HOME=" + s.home, "PWD=" + s.project, "TMPDIR=" + os.TempDir(), "PATH=" + os.Getenv("PATH"),
		"SHELL=/bin/bash", "LANG=C.UTF-8", "DO_NOT_TRACK=1",
	}
	if err := os.Mkdir(s.home, 0o700); err != nil {
		t.Fatal(err)
	}
	git := exec.Command("git", "init", "-q", s.project)
	git.Env = s.env
	if out, err := git.CombinedOutput(); err != nil {
		t.Fatalf("git init: %v\n%s", err, out)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the agent's output ends:\n%s\nits errors end:\n%s", tail(s.read("stdout")), tail(s.read("stderr")))
		}
	})
	return s
}

func (s *session) file() string { return filepath.Join(s.project, "hello.txt") }

// script is what the models must say for the agent to do the task.
func (s *session) script() simulator.Script {
	script := simulator.FileLoop(s.file(), fileContent)
	// Cline takes the answer as the input of a last call.
	last := &script.Steps[len(script.Steps)-1].Calls[0]
	last.Input = strings.Replace(last.Input, script.Answer, answer, 1)
	script.Answer = answer
	return script
}

// readingScript puts two files in the project, and has the agent read one and then the other.
func (s *session) readingScript() simulator.Script {
	script, other := s.script(), filepath.Join(s.project, "other.txt")
	script.Steps[0] = simulator.FileLoop(other, "").Steps[1]
	for path, text := range map[string]string{other: "nothing much", s.file(): fileContent} {
		if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
			s.t.Fatal(err)
		}
	}
	return script
}

// write makes a file under the agent's home and returns its path.
func (s *session) write(name, text string) string {
	path := filepath.Join(s.home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		s.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// exec runs the agent.
func (s *session) exec(args ...string) error { return s.run(os.Getenv(programVariable), args...) }

// run runs a program with its input closed. Its output goes to files, since a
// daemon that it starts would hold a pipe open.
func (s *session) run(program string, args ...string) error {
	ctx, cancel := context.WithTimeout(s.t.Context(), 15*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.project, s.env, s.create("stdout"), s.create("stderr")
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(cmd.Path), err)
	}
	return nil
}

func (s *session) create(stream string) *os.File {
	f, err := os.Create(filepath.Join(os.TempDir(), stream))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { f.Close() })
	return f
}

func (s *session) read(stream string) string {
	text, _ := os.ReadFile(filepath.Join(os.TempDir(), stream))
	return string(text)
}

// checkDone judges by the file and the final text, as an agent may exit with 0
// having done nothing.
func (s *session) checkDone() {
	s.t.Helper()
	if got, err := os.ReadFile(s.file()); err != nil || strings.TrimSpace(string(got)) != fileContent {
		s.t.Errorf("the file holds %q (%v), want %q", got, err, fileContent)
	}
	if !strings.Contains(s.read("stdout"), answer) {
		s.t.Errorf("the agent did not print the answer %q", answer)
	}
}
