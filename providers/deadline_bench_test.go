package providers

import (
	"testing"
	"time"
)

// BenchmarkWait bounds one read of a stream, with a deadline and with a timer.
func BenchmarkWait(b *testing.B) {
	b.Run("deadline", func(b *testing.B) {
		var d deadline
		d.start(time.Hour, func() {})
		defer d.stop()
		for b.Loop() {
			d.beginWait()
			d.endWait()
		}
	})
	b.Run("timer", func(b *testing.B) {
		timer := time.AfterFunc(time.Hour, func() {})
		for b.Loop() {
			timer.Reset(time.Hour)
			timer.Stop()
		}
	})
}
