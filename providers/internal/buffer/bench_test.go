package buffer

import "testing"

// BenchmarkBody fills the memory for a turn's body, with reuse and without.
func BenchmarkBody(b *testing.B) {
	body := make([]byte, 200<<10)
	b.Run("reused", func(b *testing.B) {
		for b.Loop() {
			Put(append(Get(len(body)), body...))
		}
	})
	b.Run("fresh", func(b *testing.B) {
		for b.Loop() {
			_ = append(make([]byte, 0, len(body)), body...)
		}
	})
}
