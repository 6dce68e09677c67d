package agents

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"
)

// A Process is what an agent is started with, before it is pointed at a gateway.
type Process struct {
	Args, Env      []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A launch is one run of an agent in the making. The key may go in its variables
// and files, but never in its arguments, which every user of a machine can read.
type launch struct {
	Link
	Process
	path string
	// dir is private, and is removed when the agent ends.
	dir string
	// failed is the first error in writing to dir.
	failed error
	// after, if set, runs when the agent has ended, before dir is removed.
	after func() error
}

// Run runs the agent until it ends, and returns its exit code, or 128 and the
// number of the signal that ended it. Signals reach the agent, which decides
// what they mean.
func (a Agent) Run(link Link, p Process) (code int, err error) {
	l := &launch{Link: link, Process: p}
	if l.path, err = exec.LookPath(a.program); err != nil {
		return 0, fmt.Errorf("cannot find %s on the PATH; install %s with %s", a.program, a.Title, a.install)
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if l.dir, err = os.MkdirTemp("", "spillway-run-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(l.dir)

	l.unset("SPILLWAY_ADMIN_TOKEN") // a model's commands have no business with it
	l.set(urlVariable, l.URL)
	l.set(keyVariable, l.Key)
	l.bypassProxy()
	if err := cmp.Or(a.prepare(l), l.failed); err != nil {
		return 0, err
	}
	code, err = l.supervise(signals)
	if l.after != nil {
		if err := l.after(); err != nil {
			fmt.Fprintf(l.Stderr, "spillway: cannot keep all that %s saved in this run: %v\n", a.Title, err)
		}
	}
	return code, err
}

func (l *launch) supervise(signals <-chan os.Signal) (int, error) {
	cmd := exec.Command(l.path, l.Args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = l.Env, l.Stdin, l.Stdout, l.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			// A terminal has sent its keys' signals to the agent too, and agents
			// take a second Ctrl-C as an order to quit.
			if typed := s == os.Interrupt || s == syscall.SIGQUIT; !typed || !l.onTerminal() {
				_ = cmd.Process.Signal(s) // it may have just ended
			}
		case err := <-ended:
			exit, ok := errors.AsType[*exec.ExitError](err)
			if !ok {
				return 0, err
			}
			if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return exit.ExitCode(), nil
		}
	}
}

func (l *launch) onTerminal() bool {
	return slices.ContainsFunc([]any{l.Stdin, l.Stdout, l.Stderr}, func(stream any) bool {
		f, ok := stream.(*os.File)
		return ok && term.IsTerminal(int(f.Fd()))
	})
}

func (l *launch) get(name string) string {
	for _, pair := range slices.Backward(l.Env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

func (l *launch) unset(name string) {
	l.Env = slices.DeleteFunc(slices.Clone(l.Env), func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
}

func (l *launch) set(name, value string) {
	l.unset(name)
	l.Env = append(l.Env, name+"="+value)
}

// home returns the folder that a variable names, or else a path in the user's home.
func (l *launch) home(variable string, path ...string) string {
	return cmp.Or(l.get(variable), filepath.Join(cmp.Or(l.get("HOME"), l.get("USERPROFILE")), filepath.Join(path...)))
}

// bypassProxy keeps a proxy out of the way to this machine, where it cannot lead.
func (l *launch) bypassProxy() {
	u, err := url.Parse(l.URL)
	if err != nil || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return
	}
	if hosts := cmp.Or(l.get("no_proxy"), l.get("NO_PROXY")); hosts != "*" {
		hosts = strings.TrimPrefix(hosts+","+u.Hostname(), ",")
		l.set("no_proxy", hosts)
		l.set("NO_PROXY", hosts)
	}
}

// write makes a file for this run, and returns its path.
func (l *launch) write(name, text string) string {
	path := filepath.Join(l.dir, name)
	l.failed = cmp.Or(l.failed, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// prepend puts arguments before the user's.
func (l *launch) prepend(args ...string) { l.Args = slices.Concat(args, l.Args) }

// take removes a flag from the user's arguments, and returns its values.
func (l *launch) take(names ...string) (values []string) {
	values, l.Args = takeFlag(l.Args, names...)
	return values
}
