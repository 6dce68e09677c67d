// Package traffic reads what agents sent, as sizes and times with no text: from a
// table of sessions, or from the rows of a ledger.
package traffic

import (
	"cmp"
	"slices"
	"time"
)

// Traffic is a record of requests.
type Traffic struct {
	// Start is when it began, or zero if the record does not say.
	Start    time.Time
	Sessions []Session
	// Partial is set if the record says that it leaves out older requests.
	Partial bool
}

// A Session is what one person or one job sent.
type Session struct {
	// Client names the sender. Sessions may share one.
	Client string
	// Team is the client's, if the record names it.
	Team string
	// Turns are in order of time, and there is at least one.
	Turns []Turn
}

// A Turn is one request.
type Turn struct {
	// At is the time since the traffic's start, had no request waited. Took is the
	// time at the provider.
	At, Took time.Duration
	Model    string
	Stream   bool
	// Conversation is "" for a request that is part of none. Thread names a part
	// of it that has a prompt of its own, such as a sub-agent's.
	Conversation, Thread string

	// Watched is set on a main turn of an agent with a person at it, and Aside on a
	// request that no turn follows.
	Watched, Aside bool
	Background     bool
	// Long is set if the client itself asked for the longer cache lifetime.
	Long bool

	Prompt, Output int64
	// These are leading parts of the prompt: the tools and system prompt, what the
	// thread's last request had too, and what any earlier one had.
	Fixed, Shared, Earlier int64
	// FixedCached is set if requests that are not in the record keep Fixed cached.
	FixedCached bool
	// Plain is the end of the prompt that the client does not ask to have cached.
	Plain int64
}

// sortTurns orders turns by time. The shorter prompt of two at one time came first.
func sortTurns(turns []Turn) {
	slices.SortStableFunc(turns, func(a, b Turn) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Prompt, b.Prompt)) })
}
