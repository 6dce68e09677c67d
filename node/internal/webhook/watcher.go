package webhook

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/cluster/catalog"
)

// A watcher turns the states of the fleet into events. It has no clock or I/O.
type watcher struct {
	// since holds when each subject was first seen to differ from its last event.
	since map[string]time.Time
	// stopped holds the nodes that were draining when they were last seen alive.
	stopped map[string]bool
}

// news returns the events that have yet to be recorded, given each subject's latest.
func (w *watcher) news(f Fleet, hooks map[string]catalog.Webhook, latest map[string]*Event, now time.Time) (news []*Event) {
	w.noteStopped(f)
	since := map[string]time.Time{}
	hasLasted := func(subject string, length time.Duration) bool {
		since[subject] = now
		if began, ok := w.since[subject]; ok {
			since[subject] = began
		}
		return now.Sub(since[subject]) >= length
	}
	add := func(e *Event) {
		// Events keep their order, whatever the clocks of earlier senders said.
		e.UnixMilli = max(now.UnixMilli()+int64(len(news)), latest[e.Subject].GetUnixMilli()+1)
		e.KeepUntilUnix = max(e.KeepUntilUnix, now.Add(keepFor).Unix())
		news = append(news, e)
	}

	holds := map[string]bool{}
	for _, t := range f.troubles(w.stopped) {
		last := latest[t.subject]
		told := holds[t.subject] || last.GetType() == t.kind
		holds[t.subject] = true
		if takers := takersOf(hooks, t.kind); !told && len(takers) > 0 && hasLasted(t.subject, t.after) {
			add(t.event(f.ID, last, takers, now))
		}
	}
	limits := map[string]catalog.USD{}
	for _, g := range f.Budgets {
		limits[budgetSubject(g)] = g.Limit
	}
	for subject, last := range latest {
		// A restart forgets that a budget was refusing, but gives it no money.
		limit, samePeriod := limits[subject]
		stillSpent := samePeriod && limit <= catalog.USD(last.Limit)
		if last.Recovery != "" && !holds[subject] && !stillSpent && hasLasted(subject, settleTime) {
			add(recoveryOf(last, hooks))
		}
	}
	w.since = since
	return news
}

func (w *watcher) noteStopped(f Fleet) {
	stopped := map[string]bool{}
	for _, m := range f.Members {
		stopping := m.Draining && !m.Trouble.Unready()
		stillStopped := !m.Alive && w.stopped[m.ID]
		stopped[m.ID] = stopping || stillStopped
	}
	w.stopped = stopped
}

// takersOf returns the webhooks that want a type of event, in order of name.
func takersOf(hooks map[string]catalog.Webhook, kind string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(hooks)), func(name string) bool { return !hooks[name].Wants(kind) })
}

// event returns the event that tells of t. last is its subject's event before, or nil.
func (t trouble) event(clusterID string, last *Event, takers []string, now time.Time) *Event {
	// What sets a trouble apart from the same one earlier is the event between them.
	// If that has been forgotten, it was on another day.
	occasion := last.GetId()
	if last == nil && t.data.Resets.IsZero() {
		occasion = now.UTC().Format(time.DateOnly)
	}
	t.data.Cluster = clusterID
	data, _ := json.Marshal(t.data, jsontext.AllowInvalidUTF8(true)) // every value of the type can be
	return &Event{
		Id: idOf(clusterID, t.subject, occasion), Type: t.kind, Subject: valid(t.subject),
		Text: valid(t.text), Data: data, Recovery: valid(t.recovery),
		KeepUntilUnix: t.keepUntil(), Limit: int64(t.data.Limit), Hooks: takers,
	}
}

// keepUntil keeps a threshold for as long as it could be reached again.
func (t trouble) keepUntil() int64 {
	if t.recovery != "" {
		return 0
	}
	return t.data.Resets.Add(keepFor).Unix()
}

// recoveryOf returns the end of a trouble, for those who were told of it or ask for it.
func recoveryOf(e *Event, hooks map[string]catalog.Webhook) *Event {
	kind := catalog.RecoveryOf(e.Type)
	return &Event{Id: idOf(e.Id), Type: kind, Subject: e.Subject, Text: e.Recovery, Data: e.Data, Hooks: union(e.Hooks, takersOf(hooks, kind))}
}

func idOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return "evt_" + hex.EncodeToString(sum[:13])
}

// valid mends a provider's words, since protobuf carries only UTF-8.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
