package scan

import (
	"bytes"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
)

// A Prompt is a request as a provider's cache sees it, with hashes in place of
// text. Cache markers, which move from turn to turn, change none of them.
type Prompt struct {
	// Tools and System come before the messages. Instructions and tools at the start
	// of the history count as these.
	Tools, System Part
	// Messages is the rest of the history, and Skipped is how many items precede it.
	Messages []Part
	Skipped  int
	// Settings is a hash of the other fields that a cached prompt depends on.
	Settings uint64
	Markers  Markers
}

// A Part is a stretch of a prompt.
type Part struct {
	Hash   uint64
	Tokens int64 // an estimate
}

// Markers sums up what a request asks of the cache.
type Markers struct {
	// Count is the number of cache markers, and Long how many of them ask for an hour.
	Count, Long int
	// Chosen is set if the client has named a lifetime, or may have, in a place
	// that the gateway does not read.
	Chosen bool
}

// Marker is the name of the member that holds a cache marker.
const Marker = "cache_control"

// add makes p longer by another part.
func (p *Part) add(next Part) {
	const prime = 0x9E3779B185EBCA87
	p.Hash = p.Hash*prime + next.Hash
	p.Tokens += next.Tokens
}

// hash adds a value to the part that is being read.
func (s *scanner) hash(v []byte) { _, _ = s.digest.Write(v) } // A digest's writes cannot fail.

// message reads one item of the history.
func (s *scanner) message() node {
	s.digest.Reset()
	text, media := s.textBytes, s.mediaTokens
	n := s.node(1, !s.past)
	s.hash(n.role)
	part := Part{s.digest.Sum64(), int64(len(n.whole)+s.textBytes-text)/bytesPerToken + s.mediaTokens - media}

	switch p := &s.Prompt; {
	case len(p.Messages) == 0 && s.syntax.Types[string(n.kind)] == Tools:
		p.Tools.add(part)
		p.Skipped++
	case len(p.Messages) == 0 && (string(n.role) == "system" || string(n.role) == "developer"):
		p.System.add(part)
		p.Skipped++
	default:
		p.Messages = append(p.Messages, part)
	}
	return n
}

// hashMember takes in a member of a message or a block that is not looked into.
func (s *scanner) hashMember(v rawjson.Value, use Use) {
	if use == Calls {
		for _, call := range rawjson.ParseArray(v) {
			s.hashEntry(rawjson.ParseObject(call))
		}
		return
	}
	s.hash(v)
	// A marker that is out of reach keeps the others from being lengthened, since a
	// longer lifetime must not follow a shorter one.
	nested := use != Prose && (v.Kind() == '{' || v.Kind() == '[')
	if nested && bytes.Contains(v, []byte(`"`+Marker+`"`)) {
		s.Prompt.Markers.Chosen = true
	}
}

// hashEntry takes in a tool or a call, and its marker.
func (s *scanner) hashEntry(entry rawjson.Object) {
	for _, m := range entry {
		if m.Name == Marker {
			s.marker(m.Value)
		} else {
			s.hash(m.Value)
		}
	}
}

// tools takes in a list of tools, or one in place of it, as Gemini allows. A deferred
// one is no part of the prompt until it is called for.
func (s *scanner) tools(list rawjson.Value) {
	tools := rawjson.ParseArray(list)
	if list.Kind() == '{' && rawjson.Filled(list) {
		tools = append(tools, list)
	}
	s.Tools = s.Tools || len(tools) > 0
	for _, v := range tools {
		tool := rawjson.ParseObject(v)
		s.digest.Reset()
		s.hashEntry(tool)
		if tool.Get("defer_loading").Kind() != 't' {
			s.Prompt.Tools.add(Part{s.digest.Sum64(), int64(len(v) / bytesPerToken)})
		}
	}
}

// marker takes in the value of a cache marker, which may be absent.
func (s *scanner) marker(v rawjson.Value) {
	if !rawjson.Present(v) {
		return
	}
	m, ttl := &s.Prompt.Markers, rawjson.ParseObject(v).Get("ttl")
	m.Count++
	m.Chosen = m.Chosen || rawjson.Present(ttl)
	if rawjson.String(ttl) == "1h" {
		m.Long++
	}
}

// endPrompt takes in the fields beside the tools and the history.
func (s *scanner) endPrompt() {
	p := &s.Prompt
	for _, text := range s.system {
		p.System.add(Part{xxhash.Sum64(text), int64(len(text) / bytesPerToken)})
	}
	s.digest.Reset()
	for _, name := range s.syntax.Settings {
		s.hash(s.Get(name))
	}
	p.Settings = s.digest.Sum64()
	s.marker(s.Get(Marker))
	if slices.ContainsFunc(s.syntax.Lifetimes, func(name string) bool { return rawjson.Present(s.Get(name)) }) {
		p.Markers.Chosen = true
	}
}
