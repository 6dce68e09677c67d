//go:build !linux

package mute

import "net"

// A Conn is a TCP connection.
type Conn struct{ *net.TCPConn }

// Mute does nothing on this system.
func (c *Conn) Mute() {}
