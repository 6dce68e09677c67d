//go:build !linux

package mute

// Mute does nothing on this system.
func (c *Conn) Mute() {}
