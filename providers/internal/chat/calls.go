package chat

import (
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// A callTracker says which call each fragment of a stream belongs to. Servers
// leave out the index or the id, repeat them, or give every call the same one.
type callTracker struct {
	calls   []*trackedCall
	byIndex map[int]*trackedCall
	byID    map[string]*trackedCall
}

type trackedCall struct {
	position  int
	id, name  string
	indexed   bool
	argued    bool // some of its arguments have come
	arguments turn.Nesting
}

// track returns a fragment's call, and whether the fragment begins it.
func (t *callTracker) track(in *toolCall) (call *trackedCall, begins bool) {
	var name, arguments string
	if in.Function != nil {
		name = in.Function.Name
		arguments = string(in.Function.Arguments)
	}
	switch {
	case in.Index != nil && t.byIndex[*in.Index] != nil:
		call = t.byIndex[*in.Index]
		if other := t.byID[in.ID]; other != nil && in.ID != call.id {
			call = other
		}
	case in.ID != "" && t.byID[in.ID] != nil && (in.Index == nil || !t.byID[in.ID].indexed):
		call = t.byID[in.ID]
	case in.Index == nil && len(t.calls) > 0:
		call = t.calls[len(t.calls)-1]
	}
	// A name may come in pieces too, between the id and the arguments.
	beforeArguments := call != nil && call.id != "" && !call.argued
	byIndexAlone := in.ID == "" && in.Index != nil
	if beforeArguments && byIndexAlone && name != call.name {
		name = call.name + name
		call.name = name
	}
	begins = call == nil || call.endsBefore(in, name, arguments)
	if begins {
		if t.calls == nil {
			t.byIndex = map[int]*trackedCall{}
			t.byID = map[string]*trackedCall{}
		}
		call = &trackedCall{position: len(t.calls)}
		t.calls = append(t.calls, call)
	}
	if in.Index != nil {
		t.byIndex[*in.Index] = call
		call.indexed = true
	}
	if in.ID != "" && call.id == "" {
		t.byID[in.ID] = call
		call.id = in.ID
	}
	if call.name == "" {
		call.name = name
	}
	call.argued = call.argued || arguments != ""
	call.arguments.Scan(arguments)
	return call, begins
}

// endsBefore reports whether a fragment that seems to continue the call begins another.
func (c *trackedCall) endsBefore(in *toolCall, name, arguments string) bool {
	otherID := in.ID != "" && c.id != "" && in.ID != c.id
	switch {
	case name == "" || c.name == "":
		return otherID && in.Index == nil // some servers make up an id for every fragment
	case otherID, name != c.name && (in.ID == "" || c.arguments.Closed()):
		return true
	}
	// The same tool again, or a server that repeats the name on every fragment.
	newArguments := strings.HasPrefix(arguments, "{") && (in.ID == "" || !c.arguments.Bare())
	unlabelled := in.ID == "" && in.Index == nil
	return c.arguments.Closed() && (newArguments || unlabelled)
}
