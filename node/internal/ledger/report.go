package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
)

// A Query asks for the fleet's totals. Since defaults to 30 days ago, at midnight UTC.
type Query struct {
	Filter
	// By names the dimensions to group by; see [Dimensions].
	By []string
	// Step also groups by time. It is a multiple of ten seconds.
	Step time.Duration
	// Offset leaves out the first rows, and Limit keeps only so many of the rest.
	// The total is still of all.
	Offset, Limit int
}

// A Report answers a [Query].
type Report struct {
	// Since and Until are the query's, widened to the periods that are kept.
	Since       time.Time `json:"since"`
	Until       time.Time `json:"until"`
	By          []string  `json:"by"`
	StepSeconds int64     `json:"step_seconds,omitzero"`
	Total       Totals    `json:"total"`
	// Rows are in order of time, and then the costliest first.
	Rows []Line `json:"rows"`
	// OmittedRows is how many rows the offset and the limit cut.
	OmittedRows int `json:"omitted_rows"`
	Coverage
}

// A Line is the totals of one group. A dimension is set if it was grouped by and
// the requests have one.
type Line struct {
	Time         time.Time `json:"time,omitzero"`
	Day          string    `json:"day,omitempty"`
	Client       string    `json:"client,omitempty"`
	Team         string    `json:"team,omitempty"`
	Agent        string    `json:"agent,omitempty"`
	Provider     string    `json:"provider,omitempty"`
	Model        string    `json:"model,omitempty"` // provider/model
	Key          string    `json:"key,omitempty"`   // provider/name
	Node         string    `json:"node,omitempty"`
	Conversation string    `json:"conversation,omitempty"`
	Cause        string    `json:"cause,omitempty"` // of a cache miss
	// Tags are by name, without [TagPrefix].
	Tags map[string]string `json:"tags,omitempty"`
	Totals
}

// Dimensions lists what a report can be grouped by, besides tags.
func Dimensions() []string {
	return []string{"client", "team", "model", "key", "conversation", "day", "provider", "agent", "node", "cause"}
}

// Value returns the line's value of a dimension.
func (l *Line) Value(dimension string) string {
	if name, ok := strings.CutPrefix(dimension, TagPrefix); ok {
		return l.Tags[name]
	}
	field, _ := l.dimension(dimension)
	return *field
}

// dimension returns where a dimension goes, and the SQL that gives it.
func (l *Line) dimension(name string) (field *string, expression string) {
	switch name {
	case "client":
		return &l.Client, name
	case "team":
		return &l.Team, name
	case "agent":
		return &l.Agent, name
	case "provider":
		return &l.Provider, name
	case "conversation":
		return &l.Conversation, name
	case "model":
		return &l.Model, "iif(model = '', '', provider || '/' || model)"
	case "key":
		return &l.Key, "iif(key = '', '', provider || '/' || key)"
	case "node":
		return &l.Node, "(SELECT node FROM runs WHERE runs.run = rollups.run)"
	case "cause":
		return &l.Cause, tagValue(causeTag)
	case "day":
		return &l.Day, "date(start, 'unixepoch')"
	}
	return new(string), ""
}

// StepFor returns a step that cuts the time since so long ago into about a
// hundred parts, or as many as the ledger still can.
func StepFor(ago time.Duration) time.Duration {
	now, g := time.Now(), tenSeconds
	for g < days && now.Add(-ago-time.Minute).Before(g.oldest(now, 0)) {
		g++
	}
	for g < days && (g+1).span() <= ago/100 {
		g++
	}
	return max(g.span(), (ago / 100).Truncate(g.span()))
}

// maxPoints bounds the length of a series.
const maxPoints = 10_000

// Usage reports on every request that has ended, on any node that answers. A
// query that makes no sense gets an error that matches [ErrQuery].
func (l *Ledger) Usage(ctx context.Context, q Query) (Report, error) {
	p, err := q.plan(time.Now(), l.retention)
	if err != nil {
		return Report{}, err
	}
	r := Report{Since: p.since, Until: p.until, By: q.By, StepSeconds: int64(q.Step / time.Second), Coverage: l.sync(ctx)}
	r.Notices = append(r.Notices, p.notices...)
	if r.Rows, err = l.store.sum(ctx, q, p.pieces); err != nil {
		return Report{}, err
	}
	if q.Step > 0 && len(q.By) == 0 {
		r.Rows = fill(r.Rows, p.since, p.until, q.Step)
	}
	for i := range r.Rows {
		r.Total.add(&r.Rows[i].Totals)
	}
	all := len(r.Rows)
	r.Rows = r.Rows[min(q.Offset, all):]
	if q.Limit > 0 {
		r.Rows = r.Rows[:min(q.Limit, len(r.Rows))]
	}
	r.OmittedRows = all - len(r.Rows)
	return r, nil
}

func (s *store) sum(ctx context.Context, q Query, pieces []piece) (lines []Line, err error) {
	if len(pieces) == 0 {
		return nil, nil
	}
	var w where
	w.add("true")
	w.match("client = ?", q.Client)
	w.match("team = ?", q.Team)
	w.match("agent = ?", q.Agent)
	w.match("conversation = ?", q.Conversation)
	w.match("provider = ?", q.Provider)
	w.match("? IN (model, provider || '/' || model)", q.Model)
	w.match("? IN (key, provider || '/' || key)", q.Key)
	w.match("+run IN (SELECT run FROM runs WHERE node = ?)", q.Node)
	w.matchTags(q.tags())

	var line Line
	var at int64
	var sums Totals
	groups, into := []string{"NULL"}, []any{new(any)}
	if q.Step > 0 {
		groups, into = []string{fmt.Sprintf("start - start %% %d", q.Step/time.Second)}, []any{&at}
	}
	tags := map[string]*string{}
	for _, name := range q.By {
		field, expression := line.dimension(name)
		if tag, ok := strings.CutPrefix(name, TagPrefix); ok {
			tags[tag] = field
			expression = tagValue(tag)
		}
		groups, into = append(groups, expression), append(into, field)
	}
	// Where every request has tags, subtraction leaves an empty group for those with none.
	query := fmt.Sprintf("SELECT %[1]s, %[2]s FROM (%[3]s) AS rollups WHERE %[4]s GROUP BY %[1]s HAVING sum(requests) > 0 OR sum(attempts) > 0",
		strings.Join(groups, ", "), countColumns("sum(%s)"), q.source(pieces), &w)
	read := s.read
	if q.usesTags() { // One grain is subtracted from another, so both must be as of one version.
		read = s.readBetweenApplies
	}
	err = read(ctx, query, w.args, sums.targets(into...), func() error {
		if q.Step > 0 {
			line.Time = time.Unix(at, 0).UTC()
		}
		line.Tags = scannedTags(tags)
		lines = append(lines, line)
		lines[len(lines)-1].add(&sums)
		return nil
	})
	slices.SortStableFunc(lines, func(a, b Line) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Day, b.Day), cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.Requests, a.Requests))
	})
	return lines, err
}

// fill gives a series a line for every step, so that a chart shows the gaps.
func fill(lines []Line, since, until time.Time, step time.Duration) (series []Line) {
	for t := since; t.Before(until); t = t.Add(step) {
		if len(lines) > 0 && lines[0].Time.Equal(t) {
			series, lines = append(series, lines[0]), lines[1:]
		} else {
			series = append(series, Line{Time: t})
		}
	}
	return series
}

// A Spend is some or all of what one client spent through one run on one day.
type Spend struct {
	Run          int64
	Day          time.Time
	Client, Team string
	Cost         catalog.USD
}

// Spending returns the fleet's spend from a midnight UTC on, as far as this node
// can learn it within wait.
func (l *Ledger) Spending(ctx context.Context, since time.Time, wait time.Duration) (all []Spend, err error) {
	syncing, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	l.pullAll(syncing)
	// The journal is read and not applied, since budgets must also work on a full disk.
	l.store.applying.Lock()
	defer l.store.applying.Unlock()
	var s Spend
	var start int64
	err = l.store.read(ctx, "SELECT start, run, client, team, sum(cost) FROM rollups WHERE grain = ? AND start >= ? GROUP BY start, run, client, team",
		[]any{int64(days), since.Unix()}, []any{&start, &s.Run, &s.Client, &s.Team, &s.Cost}, func() error {
			s.Day = time.Unix(start, 0).UTC()
			all = append(all, s)
			return nil
		})
	if err != nil {
		return all, err
	}
	err = l.store.eachUnapplied(ctx, func(id int64, r *rollup) {
		if r.start >= since.Unix() {
			all = append(all, Spend{id, time.Unix(r.start, 0).UTC(), r.client, r.team, r.totals.Cost})
		}
	})
	if !l.store.prepared.Load() {
		return all, nil // An earlier release's file has no journal.
	}
	return all, err
}
