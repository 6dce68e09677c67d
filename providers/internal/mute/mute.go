// Package mute keeps a socket from waking the process while nobody reads it.
//
// Go's poller is woken by every packet on every open socket, even if no goroutine
// waits for it. So a stream that is read less often saves its reads, but not the
// wake-ups, which cost as much. Raising the socket's low-water mark saves those too.
package mute

import (
	"context"
	"crypto/tls"
	"net"
)

// Dial returns the dialer's DialContext, for TCP connections that can be muted.
func Dial(d *net.Dialer) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := d.DialContext(ctx, network, address)
		if tcp, ok := conn.(*net.TCPConn); ok {
			return &Conn{TCPConn: tcp}, nil
		}
		return conn, err
	}
}

// Of returns the Conn that carries a connection, or nil if none does.
func Of(conn net.Conn) *Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	c, _ := conn.(*Conn)
	return c
}
