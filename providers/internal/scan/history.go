package scan

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// A State is a thinking block or a reasoning item that the client replays.
type State struct {
	Issuer string
	Kind   envelope.Kind // 0, like Issuer, if it has no mark
	Offset int           // of its mark, in the history
	Empty  bool          // it has no signature or encrypted content
	Needed bool          // it stands for part of the conversation, so it cannot be left out
}

// What providers charge, roughly. A document's pages count as text and images.
const (
	imageTokens           = 1600
	documentBytesPerToken = 40
)

// MaxDepth is how deep blocks are looked into: message, result, content, source.
const MaxDepth = 4

// A node is a message, an input item or a content block.
type node struct {
	whole, text rawjson.Value
	kind, role  []byte
	state       []byte
	stateOffset int
	payload     int // the bytes of its image or file
}

func (s *scanner) history() rawjson.Value {
	if kind := s.dec.PeekKind(); kind == '{' {
		return s.message().whole
	} else if kind != '[' {
		v := s.value()
		s.opening = append(s.opening, v)
		return v
	}
	first := len(s.States)
	v := s.array(func() {
		role := s.message().role
		s.past = s.past || string(role) == "user"
		s.Continues = string(role) == cmp.Or(s.syntax.Assistant, "assistant")
	})
	for i := first; i < len(s.States); i++ {
		s.States[i].Offset -= s.offset() - len(v)
	}
	return v
}

func (s *scanner) systemPrompt() rawjson.Value {
	if s.dec.PeekKind() != '[' {
		v := s.value()
		s.systemText(v)
		return v
	}
	states := s.States // Only those of the history count.
	defer func() { s.States = states }()
	return s.array(func() { s.systemText(s.node(MaxDepth, false).text) })
}

// systemText notes a text of the system prompt, less Claude Code's attribution
// line, which differs from one request to the next.
func (s *scanner) systemText(v rawjson.Value) {
	text := inside(v)
	if !bytes.HasPrefix(text, []byte(turn.Attribution)) {
		s.system = append(s.system, v)
	} else if n := lineLength(text); n < len(text) {
		s.system = append(s.system, v[1+n:])
	}
}

// lineLength returns the length of the first line of escaped text, with its ending.
func lineLength(text []byte) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			if i++; text[i] == 'n' {
				return i + 1
			}
		}
	}
	return len(text)
}

// node reads a message, item or block, which may be a part of the conversation's opening.
func (s *scanner) node(depth int, opening bool) (n node) {
	if s.dec.PeekKind() != '{' {
		s.value()
		return n
	}
	n.whole = s.object(func(name []byte) {
		switch string(name) {
		case "type":
			n.kind = inside(s.value())
			return
		case "role":
			n.role = inside(s.value())
			return
		case Marker:
			s.marker(s.value())
			return
		}
		use := s.syntax.Members[string(name)]
		switch inner := depth < MaxDepth; {
		case inner && (use == Content || use == Blocks) && s.dec.PeekKind() == '[':
			s.content(s.array(func() { s.node(depth+1, opening) }), depth)
			return
		case inner && use == Blocks:
			s.node(depth+1, opening)
			return
		case use == Encoded:
			s.encoded(inside(s.value()))
			return
		}
		v := s.value()
		s.hashMember(v, use)
		switch {
		case use == Payload:
			n.payload += len(v)
			if n.kind == nil {
				n.kind = name
			}
		case use == Content:
			n.text = v
			s.BlankText = s.BlankText || string(name) == "text" && len(bytes.TrimLeft(inside(v), ` \nrt`)) == 0
			s.content(v, depth)
			if opening {
				s.opening = append(s.opening, v)
			}
		case use == Opaque:
			n.state = inside(v)
			n.stateOffset = s.offset() - len(v) + len(`"`)
			s.findMarks(v)
		case use == Input:
			s.Foreign = s.Foreign || string(v) == `""`
		case use != Prose: // Translation carries state in call ids and elsewhere.
			s.findMarks(v)
		}
	})
	s.account(n, depth)
	return n
}

func (s *scanner) content(v rawjson.Value, depth int) {
	if depth == 1 {
		s.Contents = append(s.Contents, v)
	}
}

// encoded notes the mark at the start of some base64. The rest is no part of the prompt's text.
func (s *scanner) encoded(text []byte) {
	var head [18]byte                                                                // an array's opening, and a mark
	n, _ := base64.StdEncoding.Decode(head[:], text[:min(len(text), len(head)/3*4)]) // What is not base64 has no mark.
	s.findMarks(head[:n])
	s.textBytes -= len(text)
}

// findMarks looks for strings, at any depth, that begin with an issuer's mark.
func (s *scanner) findMarks(v []byte) {
	for opening := []byte(`"` + envelope.Magic); ; {
		i := bytes.Index(v, opening)
		if i < 0 {
			return
		}
		if issuer, kind, ok := envelope.Peek(v[i+1:]); ok && kind.Bound() && (i == 0 || v[i-1] != '\\') {
			s.Issuer = issuer
		}
		v = v[i+1:]
	}
}

func (s *scanner) account(n node, depth int) {
	switch use := s.syntax.Types[string(n.kind)]; {
	case use == Image, use == Media && bytes.Contains(n.whole, []byte(`"image/`)):
		s.Vision = true
		s.textBytes -= n.payload
		s.mediaTokens += imageTokens
	case use == File, use == Media, use == Document && bytes.Contains(n.whole, []byte(`"base64"`)):
		s.textBytes -= n.payload
		s.mediaTokens += max(imageTokens, int64(n.payload/documentBytesPerToken))
	case use == Relayed:
		s.Foreign = true
	case use == Tools:
		s.Tools = true
		s.LaterTools = true
	case (use == Opaque || use == Needed) && depth <= 2:
		issuer, kind, _ := envelope.Peek(n.state)
		s.States = append(s.States, State{issuer, kind, n.stateOffset, len(n.state) == 0, use == Needed})
		s.textBytes -= len(n.state)
	}
}

// OpeningHash identifies a conversation by the text of its system prompt and
// first user message. Cache markers, which move, do not count.
func (o *Outline) OpeningHash() string {
	digest := xxhash.New()
	for _, text := range slices.Concat(o.system, o.opening) {
		_, _ = digest.Write(text) // A digest's writes cannot fail.
	}
	return strconv.FormatUint(digest.Sum64(), 16)
}

// FirstWords returns the start of the prompt, where an agent introduces itself.
func (o *Outline) FirstWords() []byte {
	text := o.FirstText()
	return text[:min(len(text), 200)]
}

// FirstText returns the prompt's first text, as JSON.
func (o *Outline) FirstText() []byte {
	if texts := slices.Concat(o.system, o.opening); len(texts) > 0 {
		return texts[0]
	}
	return nil
}
