// Package scan reads a client's request in one pass. It checks that the body is
// JSON and notes the few things that a gateway needs; the rest is never decoded.
package scan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
)

// A Syntax says where a protocol's requests hold what.
type Syntax struct {
	Fields  map[string]Use // the members of the outer object
	Members map[string]Use // those of a message or a block
	Types   map[string]Use // the types of blocks; one that has no type goes by the name of its Payload

	Assistant string // the role of the model's messages, if not "assistant"

	Settings  []string // the fields beside the prompt that the provider's cache depends on
	Lifetimes []string // the fields in which a client chooses how long its prompt is cached
}

// A Use is what a field, a member or a type of block holds.
type Use uint8

// The uses.
const (
	History  Use = iota + 1 // a field: the conversation
	System                  // a field: the system prompt
	Tools                   // a field, a type or a member of a tool: tools on offer
	Prose                   // a field or a member: other text that the model reads
	Input                   // a member: Prose that other labs' models leave empty, where it must not be
	Content                 // a member: text, or a list of blocks
	Blocks                  // a member: a block, or a list of them
	Payload                 // a member: the data of an image or a file
	Image                   // a type
	File                    // a type: a document or a sound
	Media                   // a type: an Image if its payload has the media type of one, and otherwise a File
	Document                // a type: a File if it is base64, and otherwise text
	Opaque                  // a member: reasoning state; a type: a block that has some
	Encoded                 // a member: the base64 of a JSON array that begins with reasoning state
	Needed                  // a type: Opaque, and it stands for part of the conversation
	Calls                   // a member: a list of tool calls
	Relayed                 // a type: a message from another agent, which any lab's model may have written
)

// An Outline is what one pass finds in a request. Its values are parts of Body.
type Outline struct {
	Body   []byte
	Fields rawjson.Object
	Leads  [][]byte // for each field, what comes between its value and the one before
	// History names the field that holds the conversation.
	History string
	// Contents are the values of its messages' Content members, in order.
	Contents []rawjson.Value

	Tools, Vision bool
	Continues     bool    // the history ends in a message of the assistant's
	LaterTools    bool    // some of the tools are declared in the history
	Foreign       bool    // the history has a Relayed item or an empty Input
	BlankText     bool    // a block's text may be only white space
	States        []State // reasoning that the client replays, oldest first
	// Issuer is that of the last mark in the history that binds it to an account.
	Issuer string
	Prompt Prompt

	system, opening [][]byte // the texts before the first reply
	textBytes       int
	mediaTokens     int64
}

// Get returns the value of the named field, or nil.
func (o *Outline) Get(name string) rawjson.Value { return o.Fields.Get(name) }

// Int returns the named member's value, or 0 if it is not a positive number.
func (o *Outline) Int(name string) int64 {
	n, ok := rawjson.Number(o.Get(name))
	if !ok {
		return 0
	}
	return int64(min(max(n, 0), 1<<40))
}

const bytesPerToken = 4

// Tokens estimates the prompt's size: text by its length, and images and
// documents by what providers charge for them.
func (o *Outline) Tokens() int64 {
	return int64(o.textBytes)/bytesPerToken + o.mediaTokens + 1
}

// maxMembers bounds the objects that are searched for repeated names.
const maxMembers = 256

type scanner struct {
	Outline
	syntax   *Syntax
	dec      *jsontext.Decoder
	err      error         // the first error; once it is set, nothing more is read
	names    [][]byte      // of the objects that are open
	fieldEnd int           // of the last field's value
	past     bool          // the first user message has been read
	digest   xxhash.Digest // of the part of the prompt that is being read
}

// Request outlines body. Its errors are worded for the client.
func Request(body []byte, syntax *Syntax) (*Outline, error) {
	s := &scanner{syntax: syntax}
	s.Body = body
	// Agents send lone surrogates, and models repeat names in tool arguments.
	s.dec = jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	switch {
	case len(bytes.TrimSpace(body)) == 0:
		return nil, errors.New("the request body is empty; send a JSON object")
	case s.dec.PeekKind() != '{':
		if s.value(); s.err == nil {
			return nil, errors.New("the request body must be a JSON object")
		}
	default:
		s.object(s.member)
	}
	if s.err != nil {
		return nil, s.err
	}
	if len(bytes.Trim(body[s.offset():], " \t\r\n")) > 0 {
		return nil, fmt.Errorf("the request body is not valid JSON: more follows the object, at byte %d", s.offset())
	}
	s.endPrompt()
	outline := s.Outline
	return &outline, nil
}

func (s *scanner) member(nameBytes []byte) {
	name := string(nameBytes)
	var value rawjson.Value
	use := s.syntax.Fields[name]
	switch use {
	case History:
		s.History = name
		value = s.history()
	case System:
		value = s.systemPrompt()
	case Tools:
		value = s.value()
		s.tools(value)
	default:
		value = s.value()
	}
	if use != 0 {
		s.textBytes += len(value)
	}
	// Some servers match names in any case, and would obey "Model" where the
	// gateway had checked "model".
	for _, guarded := range [...]string{"model", "stream"} {
		if name != guarded && strings.EqualFold(name, guarded) {
			s.fail(fmt.Errorf("the request has the key %q, which may pass for a duplicate of %q; write it once, in lower case", name, guarded))
		}
	}
	s.Leads = append(s.Leads, s.between(s.fieldEnd, s.offset()-len(value)))
	s.fieldEnd = s.offset()
	s.Fields = append(s.Fields, rawjson.Member{Name: name, Value: value})
}

func (s *scanner) offset() int { return int(s.dec.InputOffset()) }

func (s *scanner) fail(err error) {
	if s.err != nil || err == nil {
		return
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		err = errors.New("the request body is not valid JSON: it ends too soon")
	} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("the request body is not valid JSON: %w, at byte %d", syntax.Err, syntax.ByteOffset)
	}
	s.err = err
}

// value reads the next value whole.
func (s *scanner) value() rawjson.Value {
	if s.err != nil {
		return nil
	}
	v, err := s.dec.ReadValue()
	if err != nil {
		s.fail(err)
		return nil
	}
	end := s.offset()
	return s.Body[end-len(v) : end : end]
}

func (s *scanner) between(start, end int) rawjson.Value {
	if s.err != nil {
		return nil
	}
	return s.Body[start:end:end]
}

// delimiter reads a bracket or a brace, and returns the offset after it.
func (s *scanner) delimiter() int {
	if s.err == nil {
		_, err := s.dec.ReadToken()
		s.fail(err)
	}
	return s.offset()
}

// array reads the next array, calling element to read each of its values.
func (s *scanner) array(element func()) rawjson.Value {
	start := s.delimiter() - 1
	for s.err == nil && s.dec.PeekKind() != ']' {
		element()
	}
	return s.between(start, s.delimiter())
}

// object reads the next object, calling member to read each of its values.
func (s *scanner) object(member func(name []byte)) rawjson.Value {
	start, outer := s.delimiter()-1, len(s.names)
	for s.err == nil && s.dec.PeekKind() != '}' {
		quoted := s.value()
		if s.err != nil {
			break
		}
		name := inside(quoted)
		if bytes.IndexByte(name, '\\') >= 0 {
			name = []byte(rawjson.String(quoted))
		}
		switch seen := s.names[outer:]; {
		case slices.ContainsFunc(seen, func(n []byte) bool { return bytes.Equal(n, name) }):
			s.fail(fmt.Errorf("the request has a duplicate key %q at %s; send it once", name, s.dec.StackPointer()))
		case len(seen) >= maxMembers:
			s.fail(fmt.Errorf("the request has more than %d keys beside %s", maxMembers, s.dec.StackPointer()))
		}
		s.names = append(s.names, name)
		member(name)
	}
	s.names = s.names[:outer]
	return s.between(start, s.delimiter())
}

// inside returns what is between the quotes of a string, still escaped, and
// nil for any other value.
func inside(v rawjson.Value) []byte {
	if v.Kind() != '"' {
		return nil
	}
	return v[1 : len(v)-1]
}
