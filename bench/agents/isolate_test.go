//go:build agents && linux

package agents

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/spillway-gateway/spillway/bench/internal/fleet/fleettest"
)

// programVariable holds the agent's path, and is set only inside the namespaces.
const programVariable = "SPILLWAY_AGENT_PROGRAM"

// isolated runs body as a parallel subtest in new namespaces. It does what needs
// the network, and then has the test binary run that one subtest again inside.
func isolated(t *testing.T, name string, a agent, body func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		if os.Getenv(programVariable) != "" {
			if err := furnishNamespaces(); err != nil {
				t.Fatal(err)
			}
			body(t)
			return
		}
		t.Parallel()
		cache, err := cacheDir()
		if err != nil {
			t.Fatal(err)
		}
		program, err := a.installInto(t.Context(), cache)
		if err != nil {
			t.Fatal(err)
		}
		rerunInside(t, program)
	})
}

func rerunInside(t *testing.T, program string) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	node, err := findNode()
	if err != nil {
		t.Fatal(err)
	}
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"

	// The shell stays as process 1, to reap what the agent orphans.
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", `"$@"; exit`, "sh", self, "-test.v", "-test.timeout=17m", "-test.run="+only)
	cmd.Env = []string{
		"PATH=" + filepath.Dir(node) + ":/usr/bin:/bin",
		"TMPDIR=" + scratchDir(t),
		programVariable + "=" + program,
		fleettest.BinaryVariable + "=" + fleettest.Binary(t),
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS,
		Pdeathsig:  syscall.SIGKILL,
	}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	runtime.LockOSThread() // Pdeathsig follows the thread
	defer runtime.UnlockOSThread()
	out, err := cmd.CombinedOutput()
	switch {
	case errors.Is(err, syscall.EPERM):
		t.Fatalf("agents run only in namespaces, which need root or unprivileged user namespaces: %v", err)
	case err != nil:
		t.Fatalf("%v\n%s", err, out)
	case !strings.Contains(string(out), "--- PASS: "+t.Name()+" "):
		t.Fatalf("the test did not run inside its namespaces:\n%s", out)
	case *everyFault:
		t.Logf("%s", out)
	}
}

// findNode returns the path of a Node.js that every agent runs on.
var findNode = sync.OnceValues(func() (string, error) {
	version, err := exec.Command("node", "--version").Output()
	var major int
	if err == nil {
		_, err = fmt.Sscanf(string(version), "v%d", &major)
	}
	if err != nil || major < 22 {
		return "", fmt.Errorf("the agents need Node.js 22 or later on the PATH, and `node --version` gives %q", version)
	}
	return exec.LookPath("node")
})

// scratchDir is removed from outside, once no daemon is left to write to it.
// Its path is short, since agents put Unix sockets under their homes.
func scratchDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "agent")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// furnishNamespaces mounts their own /proc and brings loopback up, after making
// sure that they are new ones and lead nowhere.
func furnishNamespaces() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return fmt.Errorf("%s is up, so this is no new network namespace; unset %s", i.Name, programVariable)
		}
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}
