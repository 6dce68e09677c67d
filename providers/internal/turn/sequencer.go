package turn

import (
	"errors"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
)

// A Sequencer puts an upstream's output in order. Decoders report pieces as
// they come, interleaved or unannounced; the events that come out open, fill
// and close one part at a time. The zero value is ready to use.
type Sequencer struct {
	// Discard is set if nobody reads the events, as when the reply passes through.
	// The text is then counted and not kept.
	Discard bool
	// Stops are the stop sequences that the upstream was not given. The reply ends before the first.
	Stops []string

	Stop     Stop
	Sequence string
	Usage    Usage
	Extras   Extras
	Produced int64 // bytes of output
	Begun    bool  // the model has produced something
	Stopped  bool  // the upstream has said why the reply ends
	Done     bool  // and has nothing more to send

	queue   []*Block // not yet closed; only the first may have been opened
	events  []Event
	sources []source
	space   string // white space that may yet turn out to begin a text
	held    string // text that may yet turn out to begin one of Stops
	halt    string // the one of Stops that has come; what follows it is only counted
	state   *Block // bare state after a text, waiting for the part that it belongs to
	last    Kind
	parts   int
	calls   int
	err     error
}

// A Block is a part that is still arriving.
type Block struct {
	Part
	text   strings.Builder
	size   int // of its text, kept or not
	sent   int // bytes of text that events have carried
	json   Nesting
	opened bool
	ended  bool
}

type source struct{ url, title string }

// Count notes output that makes no part.
func (s *Sequencer) Count(text string) {
	s.Produced += int64(len(text))
	s.Begun = s.Begun || text != ""
}

// Text adds to the answer.
func (s *Sequencer) Text(text string) {
	s.Count(text)
	if s.halt != "" {
		return
	}
	if s.Stops != nil {
		text, s.held, s.halt = cutAtStop(s.held+text, s.Stops)
	}
	s.say(text)
}

// say adds text that is sure to stand. White space alone makes no part, since
// Messages refuses such a block when the client replays it.
func (s *Sequencer) say(text string) {
	b := s.tail(Text)
	if b == nil {
		s.space += text
		if strings.TrimSpace(text) == "" {
			return
		}
		text = s.space
		b = s.begin(Text)
	}
	s.write(b, text)
}

// release lets go of the held text, as something else has followed it.
func (s *Sequencer) release() {
	s.say(s.held)
	s.held = ""
}

func (s *Sequencer) write(b *Block, text string) {
	b.size += len(text)
	if !s.Discard {
		b.text.WriteString(text)
	}
}

// Break ends the current text or reasoning, so that more of it makes a new part.
func (s *Sequencer) Break() {
	s.release()
	if n := len(s.queue); n > 0 && s.queue[n-1].Kind != Call {
		s.queue[n-1].ended = true
	}
}

// Reason adds to the model's reasoning, which came as bare text in the named
// field or the usual one. That is its state, unless Seal replaces it.
func (s *Sequencer) Reason(text, field string) {
	s.Count(text)
	if text == "" || s.halt != "" {
		return
	}
	s.release()
	b := s.tail(Reasoning)
	if b == nil {
		b = s.begin(Reasoning)
		b.State = envelope.Envelope{Kind: envelope.Plain, State: field}
	}
	s.write(b, text)
}

// Seal ends the current reasoning with its state, or adds a part that is only
// state. Such a part is dropped if it would follow a text and end the reply,
// because Claude Code takes the last block for the answer.
func (s *Sequencer) Seal(kind envelope.Kind, state string) {
	s.Begun = true
	if s.halt != "" || s.Discard {
		return
	}
	b := s.tail(Reasoning)
	if b == nil && s.parts > 0 && s.last == Text && s.state == nil {
		b = &Block{Part: Part{Kind: Reasoning}}
		s.state = b
	} else if b == nil {
		b = s.begin(Reasoning)
	}
	b.State = envelope.Envelope{Kind: kind, State: state}
	b.ended = true
}

// Call begins a tool call. Its ID and name may be set until it is opened.
func (s *Sequencer) Call(id, name string) *Block {
	if s.halt != "" {
		return new(Block)
	}
	s.release()
	b := s.begin(Call)
	b.Part = Part{Kind: Call, ID: id, Tool: ToolName{Name: name}}
	s.calls++
	return b
}

// Arguments adds to a call's arguments. An opening "{}" is only a placeholder:
// real fragments may follow it, and a call that gets none ends with "{}" anyway.
func (s *Sequencer) Arguments(b *Block, fragment string) {
	switch trimmed := strings.TrimSpace(fragment); {
	case b.Empty() && (trimmed == "" || trimmed == "{}" || trimmed == "null"):
	case !b.ended:
		s.Count(fragment)
		s.write(b, fragment)
		b.json.Scan(fragment)
	case trimmed != "":
		s.err = errors.New("a tool call got more arguments after its end")
	}
}

// Empty reports whether nothing has been added to the block.
func (b *Block) Empty() bool { return b.size == 0 }

// Conclude gives a call all of its arguments, and adds what its fragments left out.
func (s *Sequencer) Conclude(b *Block, arguments string) {
	if len(arguments) > b.size && strings.HasPrefix(arguments, b.text.String()) && !b.json.Closed() && !b.ended {
		s.Arguments(b, arguments[b.size:])
	}
}

// Opened reports whether the client has been told of the block.
func (b *Block) Opened() bool { return b.opened }

// End says that nothing more will be added to the block.
func (b *Block) End() { b.ended = true }

// Source notes a page that the provider's web search cited.
func (s *Sequencer) Source(url, title string) {
	if url != "" && !s.Discard && !slices.ContainsFunc(s.sources, func(have source) bool { return have.url == url }) {
		s.sources = append(s.sources, source{url, title})
	}
}

// listSources ends an answer with the pages that it cited, as text, which is
// the one form of citation that every client shows and can replay anywhere.
func (s *Sequencer) listSources() {
	if len(s.sources) == 0 || s.calls > 0 || s.halt != "" {
		return
	}
	s.say("\n\nSources:")
	for _, src := range s.sources {
		s.say(strings.TrimRight("\n- "+src.url+" "+src.title, " "))
	}
}

// Complete reports whether the reply has a proper ending. A terminal event with
// no reason counts as one, unless it leaves nothing or half a call.
func (s *Sequencer) Complete() bool {
	halfCall := func(b *Block) bool { return b.Kind == Call && !b.Empty() && !b.json.Closed() }
	hasContent := s.parts > 0 || s.Discard && s.Begun
	return s.Stopped || s.Done && hasContent && !slices.ContainsFunc(s.queue, halfCall)
}

// Finish ends every part, and makes the stop reason agree with them: an agent
// that is told "end of turn" beside a tool call may stop without running it.
func (s *Sequencer) Finish() {
	s.release()
	s.listSources()
	if space := s.space; s.parts == 0 && space != "" {
		s.write(s.begin(Text), space)
	}
	if s.halt != "" {
		s.Stop = StopSequence
		s.Sequence = s.halt
	}
	for _, b := range s.queue {
		b.ended = true
	}
	switch {
	case s.calls > 0 && (s.Stop == EndTurn || s.Stop == StopSequence):
		s.Stop = ToolUse
		s.Sequence = ""
	case s.calls == 0 && s.Stop == ToolUse:
		s.Stop = EndTurn
	}
}

// Events returns the events that have become possible. They are valid until the next call.
func (s *Sequencer) Events() ([]Event, error) {
	s.events = s.events[:0]
	for len(s.queue) > 0 && s.advance(s.queue[0], len(s.queue) > 1) {
		s.queue = s.queue[1:]
	}
	return s.events, s.err
}

// advance emits what it can of the first block, and reports whether that closed it.
func (s *Sequencer) advance(b *Block, followed bool) bool {
	// A call keeps later parts waiting until its arguments are whole.
	wholeCall := b.json.Closed() && b.Tool.Name != ""
	if followed && (b.Kind != Call || wholeCall) {
		b.ended = true
	}
	if b.Kind == Call {
		switch {
		case !b.ended && (b.Empty() || b.Tool.Name == ""):
			return false
		case b.Tool.Name == "":
			s.err = errors.New("a tool call has no name")
			return false
		case b.Empty():
			s.write(b, "{}")
		}
	}
	if !b.opened {
		b.opened = true
		s.events = append(s.events, Event{Step: Open, Part: &b.Part})
	}
	text := b.text.String()
	if b.sent < len(text) {
		s.events = append(s.events, Event{Step: Delta, Part: &b.Part, Text: text[b.sent:]})
		b.sent = len(text)
	}
	if b.ended {
		b.Text = text
		s.events = append(s.events, Event{Step: Close, Part: &b.Part})
	}
	return b.ended
}

func (s *Sequencer) begin(kind Kind) *Block {
	b := &Block{Part: Part{Kind: kind}}
	if s.state != nil {
		s.queue = append(s.queue, s.state)
		s.state = nil
	}
	s.queue = append(s.queue, b)
	s.space = ""
	s.last = b.Kind
	s.parts++
	return b
}

// tail returns the newest block if it is of the given kind and can still grow.
func (s *Sequencer) tail(kind Kind) *Block {
	if n := len(s.queue); n > 0 && s.queue[n-1].Kind == kind && !s.queue[n-1].ended {
		return s.queue[n-1]
	}
	return nil
}
