package forward

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers"
)

func isStream(resp *http.Response) bool {
	return resp.StatusCode == http.StatusOK && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
}

// A stream is the body of a reply as the agent reads it. While it has carried
// only keep-alives, it outlives its node.
type stream struct {
	request *request
	events  *eventReader
	// begun is set once the agent has been given content.
	begun bool
}

func (s *stream) Read(p []byte) (int, error) {
	for s.events.event.Len() == 0 {
		if s.begun {
			return s.events.rest.Read(p)
		}
		if err := s.events.next(); err != nil {
			if err := s.resume(err); err != nil {
				return 0, err
			}
		}
	}
	s.begun = s.begun || !s.events.keepAlive
	return s.events.event.Read(p)
}

// resume takes the stream from the next node, after a break.
func (s *stream) resume(cause error) error {
	r := s.request
	r.losses++
	if r.in.Context().Err() != nil || r.losses >= mostLosses {
		return cause
	}
	r.moveOn()
	// The agent has had its status, so any error must now come as an event.
	r.in.Header.Set("X-Stream-Keepalive", "1")
	resp, events, err := r.send()
	if err != nil {
		return err
	}
	if events == nil {
		return errors.Join(fmt.Errorf("the next node answered %s", resp.Status), resp.Body.Close())
	}
	_ = s.events.Close() // it is broken already
	s.events = events
	return nil
}

func (s *stream) Close() error { return s.events.Close() }

// An eventReader reads whole server-sent events, so that the agent is never left
// with half of one when a stream moves to another node.
type eventReader struct {
	io.Closer
	rest *bufio.Reader
	// event is what is still to be passed on of the latest event.
	event     bytes.Buffer
	keepAlive bool
}

func newEventReader(body io.ReadCloser) *eventReader {
	return &eventReader{Closer: body, rest: bufio.NewReader(body)}
}

// next reads an event. It is called only before content, when any end is a break.
func (e *eventReader) next() error {
	e.event.Reset()
	for {
		line, err := e.rest.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			e.event.Reset()
			return err
		}
		e.event.Write(line)
		// A protocol may end a stream with an error that is one line of JSON, and no event.
		if len(bytes.TrimSpace(line)) == 0 || line[0] == '{' {
			e.keepAlive = isKeepAlive(e.event.Bytes())
			return nil
		}
	}
}

// isKeepAlive reports whether an event is a comment, or begins as some protocol's keep-alive does.
func isKeepAlive(event []byte) bool {
	first, _, _ := bytes.Cut(event, []byte("\n"))
	return bytes.HasPrefix(first, []byte(":")) || slices.ContainsFunc(conventions, func(c providers.Convention) bool {
		opening, _, _ := strings.Cut(c.KeepAlive, "\n")
		return string(first) == opening
	})
}
