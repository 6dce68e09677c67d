package mute

import (
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
)

// A Conn is a TCP connection that can be muted. Its reads behave as any other's.
type Conn struct {
	*net.TCPConn
	mu    sync.Mutex // held during a read
	muted bool
}

// mutedMark is how many bytes wake the process all the same. It is far more than a
// model sends in a pause, and too few for the kernel to enlarge the socket's buffer.
const mutedMark = 16 << 10

// Mute lasts until a read finds nothing. It does nothing while a read waits, as
// one does on a connection that has gone back to its pool.
func (c *Conn) Mute() {
	if !c.mu.TryLock() {
		return
	}
	defer c.mu.Unlock()
	if !c.muted {
		c.muted = true
		c.control(func(fd int) { setMark(fd, mutedMark) })
	}
}

// Read implements [io.Reader].
func (c *Conn) Read(b []byte) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.muted {
		return c.TCPConn.Read(b)
	}
	c.control(func(fd int) {
		if n, err = syscall.Read(fd, b); n <= 0 { // The socket does not block.
			setMark(fd, 1)
			c.muted = false
		}
	})
	switch {
	case n > 0:
		return n, nil
	case err != nil && !errors.Is(err, syscall.EAGAIN):
		return 0, os.NewSyscallError("read", err) // The socket tells of an error only once.
	}
	return c.TCPConn.Read(b)
}

// control calls f with the socket, unless that has been closed.
func (c *Conn) control(f func(fd int)) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}

func setMark(fd, bytes int) {
	_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes) // An open socket takes any mark.
}
