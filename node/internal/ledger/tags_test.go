package ledger

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/meshtest"
)

func tagged(row *Row, pairs ...string) *Row {
	row.Tags = map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		row.Tags[pair[0]] = pair[1]
	}
	return row
}

// groupsOf lists a report's groups with their requests, in order of name.
func groupsOf(r Report) string {
	var groups []string
	for _, line := range r.Rows {
		var values []string
		for _, name := range r.By {
			values = append(values, line.Value(name))
		}
		groups = append(groups, fmt.Sprintf("%s:%d", strings.Join(values, "+"), line.Requests))
	}
	slices.Sort(groups)
	return strings.Join(groups, " ")
}

func TestTagsGroupAndFilterAcrossNodes(t *testing.T) {
	mesh, now := new(meshtest.Mesh), time.Now()
	a, b := open(t, mesh, "a", t.TempDir()), open(t, mesh, "b", t.TempDir())
	const odd = `it's "x" \ 100%`
	a.Record(tagged(served("dev", now), "repo", "api", "env", "dev"))
	a.Record(served("dev", now))
	b.Record(tagged(failedOver(now.Add(-2*day)), "repo", "api", "env", "ci"))
	b.Record(tagged(served("ci", now), "repo", odd, "cost.center", "42"))

	whole := usage(t, a, Query{}).Total
	for _, c := range []struct {
		by     string
		filter Filter
		want   string
	}{
		{"tag:repo", Filter{}, ":1 api:2 " + odd + ":1"},
		{"tag:env client", Filter{}, "+ci:1 +dev:1 ci+ci:1 dev+dev:1"},
		{"tag:cost.center node", Filter{}, "+a:2 +b:1 42+b:1"},
		{"tag:none", Filter{}, ":4"},
		{"tag:repo", Filter{Client: "ci"}, "api:1 " + odd + ":1"},
		{"tag:repo", Filter{Since: now.Add(-time.Minute)}, ":1 api:1 " + odd + ":1"},
		{"tag:env", Filter{Tags: map[string]string{"repo": "api"}}, "ci:1 dev:1"},
		{"key", Filter{Tags: map[string]string{"repo": "api", "env": "ci"}}, "lab/hot:0 lab/one:1 other/two:0"},
		{"client", Filter{Tags: map[string]string{"repo": odd}}, "ci:1"},
	} {
		for _, l := range []*Ledger{a, b} {
			r := usage(t, l, Query{Filter: c.filter, By: strings.Fields(c.by)})
			if got := groupsOf(r); got != c.want {
				t.Errorf("by %s with %+v: got %s, want %s", c.by, c.filter, got, c.want)
			}
			if rows := search(t, l, Search{Filter: c.filter}).Requests; int64(len(rows)) != r.Total.Requests {
				t.Errorf("%+v lists %d requests, and totals %d", c.filter, len(rows), r.Total.Requests)
			}
			if r.Total.Requests == whole.Requests && r.Total != whole {
				t.Errorf("by %s the total is %+v, and otherwise %+v", c.by, r.Total, whole)
			}
		}
	}
}

func TestTotalsFromBeforeTagsCountAsUntagged(t *testing.T) {
	l := open(t, new(meshtest.Mesh), "a", stored(t, 2))
	l.Record(tagged(served("dev", storedAt()), "repo", "api"))
	period := Filter{Since: storedAt().Truncate(day), Until: storedAt().Truncate(day).Add(day)}
	r := usage(t, l, Query{Filter: period, By: []string{"tag:repo"}})
	if got := groupsOf(r); got != ":2 api:1" || r.Total.Cost != 3*rowCost+500_000 {
		t.Errorf("the groups are %s, and the total %+v", got, r.Total)
	}
}

func TestOneClientsManyTagsSpoilNoOthers(t *testing.T) {
	var limiter tagLimiter
	now := time.Now()
	admit := func(client string, start time.Time, pairs ...string) string {
		row := tagged(served(client, start), append(pairs, "center", "42")...)
		row.ClientTags = map[string]string{"center": "42"}
		return limiter.admit(row)
	}
	for i := range maxTagValues {
		admit("ci", now, "job", fmt.Sprint(i))
	}
	for i := range maxTagSets {
		admit("bot", now, fmt.Sprint("name", i), "x")
	}
	for _, c := range []struct{ got, want string }{
		{admit("ci", now, "job", "new", "repo", "api"), `{"center":"42","job":"(other)","repo":"api"}`},
		{admit("ci", now, "job", "7"), `{"center":"42","job":"7"}`},
		{admit("bot", now, "job", "new"), `{"center":"42"}`},
		{admit("bot", now, "name7", "x"), `{"center":"42","name7":"x"}`},
		{admit("dev", now, "job", "new"), `{"center":"42","job":"new"}`},
		{admit("ci", now.Add(day), "job", "new"), `{"center":"42","job":"new"}`},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}

func TestQuestionsThatTagsCannotAnswerAreRefused(t *testing.T) {
	l := alone(t)
	for want, q := range map[string]Query{
		"cannot name a tag":   {By: []string{`tag:a'); --`}},
		"whole hours":         {By: []string{"tag:repo"}, Step: time.Minute},
		"not totalled by tag": {By: []string{"conversation"}, Filter: Filter{Tags: map[string]string{"repo": "api"}}},
	} {
		if _, err := l.Usage(t.Context(), q); !errors.Is(err, ErrQuery) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v", q, err)
		}
	}
}

func TestOneConversationIsFoundByItsIndex(t *testing.T) {
	l, q := alone(t), Query{Filter: Filter{Client: "dev", Conversation: "talk"}}
	p, err := q.plan(time.Now(), l.retention)
	must(t, err)
	var ignored int
	var step string
	query := fmt.Sprintf("EXPLAIN QUERY PLAN SELECT sum(cost) FROM (%s) WHERE client = ? AND conversation = ?", q.source(p.pieces))
	must(t, l.store.reader.QueryRow(query, q.Client, q.Conversation).Scan(&ignored, &ignored, &ignored, &step))
	if !strings.Contains(step, "rollups_by_conversation (grain=? AND conversation=?") {
		t.Errorf("the plan is %s", step)
	}
}

// The journal is applied in many transactions, and the tagged grains come last.
func TestAReportByTagIsWholeWhileTheJournalIsApplied(t *testing.T) {
	l, now := alone(t), time.Now()
	for i := range maxBatch / 2 {
		l.Record(tagged(served(fmt.Sprint("client-", i), now), "repo", "api"))
	}
	must(t, l.flush())
	q := Query{By: []string{"tag:repo"}}
	p, err := q.plan(now, l.retention)
	must(t, err)

	applied := make(chan error, 1)
	go func() { applied <- l.store.apply(t.Context()) }()
	for len(applied) == 0 {
		lines, err := l.store.sum(t.Context(), q, p.pieces)
		must(t, err)
		if got := groupsOf(Report{By: q.By, Rows: lines}); got != "" && got != fmt.Sprint("api:", maxBatch/2) {
			t.Errorf("the groups are %s", got)
			break
		}
	}
	must(t, <-applied)
}
