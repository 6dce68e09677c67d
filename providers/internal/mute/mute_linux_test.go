package mute

import (
	"errors"
	"io"
	"net"
	"runtime"
	"syscall"
	"testing"
)

func pair(t *testing.T) (*Conn, net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	near, err := Dial(new(net.Dialer))(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	far, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(near.Close(), far.Close()) })
	return Of(near), far
}

func mark(c *Conn) (bytes int) {
	c.control(func(fd int) { bytes, _ = syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_RCVLOWAT) })
	return bytes
}

func TestAMutedConnectionIsReadAndThenWakesForOneByte(t *testing.T) {
	near, far := pair(t)
	_, _ = far.Write([]byte("ab"))
	b := make([]byte, 1)
	_, _ = near.Read(b) // So the other byte has arrived too.
	near.Mute()
	if n, err := near.Read(b); n != 1 || err != nil || b[0] != 'b' || mark(near) != mutedMark {
		t.Fatalf("read %q, %v, and left the mark at %d", b[:n], err, mark(near))
	}

	go func() {
		for mark(near) == mutedMark { // until the read below has found nothing
			runtime.Gosched()
		}
		near.Mute() // This must not keep that read from waking.
		_, _ = far.Write([]byte("c"))
	}()
	if n, err := near.Read(b); n != 1 || err != nil || b[0] != 'c' {
		t.Errorf("read %q, %v", b[:n], err)
	}
}

func TestAMutedConnectionStillEnds(t *testing.T) {
	near, far := pair(t)
	near.Mute()
	_ = far.Close()
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("after the peer closed, a read gave %v", err)
	}
	near.Mute()
	_ = near.Close()
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close, a read gave %v", err)
	}
}

func TestAMutedConnectionTellsOfAReset(t *testing.T) {
	near, far := pair(t)
	near.Mute()
	_ = far.(*net.TCPConn).SetLinger(0)
	_ = far.Close()
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a read gave %v", err)
	}
}
