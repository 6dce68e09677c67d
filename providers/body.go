package providers

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/spillway-gateway/spillway/providers/internal/buffer"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
)

// NewBody returns an empty slice with room for a body of the given size. It may
// be the memory of a request that has been released.
func NewBody(size int) []byte { return buffer.Get(size) }

// Weigh returns how many bytes a body should count for, where memory is shared
// out. That is its length, unless it is made of very many small values, each of
// which takes far more room decoded than written.
func Weigh(op Operation, body []byte) int {
	const few, perValue = 1 << 14, 256
	if op == Embed || bytes.Count(body, []byte(",")) < few {
		return len(body)
	}
	return len(body) + perValue*rawjson.CountValues(body)
}

// Release gives up the request's body, so that a long stream does not hold it,
// and its memory may be used again. Afterwards the request cannot be sent, and
// only its protocol, operation, model and whether it streams may be asked for.
func (r *Request) Release() {
	if r.outline != nil && !r.inUse.Load() {
		buffer.Put(r.outline.Body)
	}
	r.outline = nil
}

// smallBody is a size not worth letting go of. A transport sends such a body in
// one packet with the headers, if it can see that it is in memory.
const smallBody = 4 << 10

// attach makes the outbound's body that of an HTTP request. It returns a context that
// ends when the transport closes that body, or nil if the body is too small to tell.
func (o *outbound) attach(r *http.Request) (closed context.Context) {
	var onClose func()
	if len(o.body) >= smallBody {
		closed, onClose = context.WithCancel(context.Background())
	}
	r.ContentLength = int64(len(o.body))
	r.GetBody = func() (io.ReadCloser, error) {
		if len(o.body) < smallBody {
			return io.NopCloser(bytes.NewReader(bytes.Clone(o.body))), nil
		}
		o.readers.Add(1)
		return &bodyReader{rest: o.body, readers: &o.readers, onClose: onClose}, nil
	}
	r.Body, _ = r.GetBody()
	return closed
}

// release gives up the body that was written for r. A transport may go on reading
// a body after the reply has begun or failed, and then the memory is not reused.
func (o *outbound) release(r *Request) {
	switch {
	case o.readers.Load() > 0:
		r.inUse.Store(true)
	case !buffer.Same(o.body, r.outline.Body):
		buffer.Put(o.body)
	}
	o.body = nil
}

// A bodyReader forgets a body once it has been read to its end.
type bodyReader struct {
	rest    []byte
	readers *atomic.Int32
	onClose func()
}

func (b *bodyReader) Read(p []byte) (int, error) {
	if b.rest == nil {
		return 0, io.EOF
	}
	n := copy(p, b.rest)
	b.rest = b.rest[n:]
	if len(b.rest) == 0 {
		b.rest = nil
		b.readers.Add(-1)
	}
	return n, nil
}

// Close lets go of nothing, as it may be called while Read runs.
func (b *bodyReader) Close() error {
	b.onClose()
	return nil
}
