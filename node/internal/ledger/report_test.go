package ledger

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/meshtest"
)

// However a report is pieced together from grains, it must count exactly the
// requests between the bounds that it states.
func TestAReportCountsExactlyItsStatedPeriod(t *testing.T) {
	l, now, random := alone(t), time.Now(), rand.New(rand.NewPCG(1, 2))
	ago := func() time.Time {
		scale := []time.Duration{time.Minute, time.Hour, 5 * time.Hour, 3 * day, 60 * day}[random.IntN(5)]
		return now.Add(-time.Duration(random.Int64N(int64(scale))))
	}
	var starts []time.Time
	for range 1000 {
		starts = append(starts, ago())
		l.Record(served("ci", starts[len(starts)-1]))
	}
	must(t, l.flush())
	must(t, l.store.expire(t.Context(), now, l.retention))

	for i := range 300 {
		q := Query{Filter: Filter{Since: ago()}}
		if until := ago(); until.After(q.Since) {
			q.Until = until
		}
		switch i % 3 {
		case 0:
			q.Step = StepFor(now.Sub(q.Since))
		case 1:
			q.By = []string{"day"}
		}
		r, want := usage(t, l, q), int64(0)
		for _, start := range starts {
			want += one(!start.Before(r.Since) && start.Before(r.Until))
		}
		if r.Total.Requests != want || r.Since.After(q.Since) || r.Until.Before(q.Until) {
			t.Fatalf("%+v covers %v to %v with %d requests, want %d", q, r.Since, r.Until, r.Total.Requests, want)
		}
		if q.Step == 0 && now.Sub(q.Since) < 2*time.Hour && q.Since.Sub(r.Since) >= 10*time.Second {
			t.Fatalf("a report since %v begins at %v", q.Since, r.Since)
		}
	}
}

// A filter on the agent, which all the rows match, keeps a report off the margins.
func TestMarginsAgreeWithTheRollupsOnEveryNode(t *testing.T) {
	mesh, now, random := new(meshtest.Mesh), time.Now(), rand.New(rand.NewPCG(1, 2))
	ledgers := []*Ledger{open(t, mesh, "a", t.TempDir()), open(t, mesh, "b", t.TempDir())}
	for round := range int64(3) { // later ones change roll-ups that both have
		for i := range 200 {
			start := now.Add(-time.Duration(random.IntN(100)) * time.Hour)
			row := served(fmt.Sprint("client", random.IntN(4)), start)
			if i%5 == 0 {
				row = failedOver(start)
			} else {
				row.Served = Place{"lab", fmt.Sprint("model", random.IntN(2)), fmt.Sprint("key", random.IntN(2))}
				row.Steps[0].Place = row.Served
			}
			row.Agent, row.Team = "codex", fmt.Sprint("team", random.IntN(2))
			ledgers[i%2].Record(row)
		}
		for _, l := range ledgers {
			if got := usage(t, l, Query{}).Total.Requests; got != 200*(round+1) {
				t.Fatalf("%d requests are counted after round %d", got, round)
			}
			for _, q := range []Query{
				{By: []string{"client", "team"}}, {By: []string{"model", "key", "day"}}, {By: []string{"client", "model"}}, {Step: day},
				{By: []string{"client"}, Filter: Filter{Team: "team0", Since: now.Add(-80 * time.Hour)}},
				{By: []string{"provider"}, Filter: Filter{Key: "lab/key1"}}, {By: []string{"team"}, Filter: Filter{Model: "model1"}},
			} {
				got := usage(t, l, q).Rows
				q.Agent = "codex"
				if want := usage(t, l, q).Rows; len(got) == 0 || !reflect.DeepEqual(got, want) {
					t.Fatalf("%+v gives\n%+v, want\n%+v", q, got, want)
				}
			}
		}
	}
}

func TestASeriesHasEveryStep(t *testing.T) {
	l, start := alone(t), time.Now().Add(-time.Hour).Truncate(time.Minute)
	for _, after := range []time.Duration{0, 29 * time.Second, 95 * time.Second} {
		l.Record(served("ci", start.Add(after)))
	}
	var got []int64
	for _, line := range usage(t, l, Query{Filter: Filter{Since: start, Until: start.Add(2 * time.Minute)}, Step: 30 * time.Second}).Rows {
		got = append(got, line.Requests)
	}
	if want := []int64{2, 0, 0, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestALimitKeepsTheCostliestAndTheWholeTotal(t *testing.T) {
	l := alone(t)
	for _, client := range []string{"a", "b", "b", "c"} {
		l.Record(served(client, time.Now()))
	}
	if r := usage(t, l, Query{By: []string{"client"}, Limit: 1}); len(r.Rows) != 1 || r.Rows[0].Client != "b" || r.OmittedRows != 2 || r.Total.Requests != 4 {
		t.Errorf("got %+v", r)
	}
}

func TestOffsetsReachEveryRowOnce(t *testing.T) {
	l := alone(t)
	for i := range 7 {
		l.Record(served(fmt.Sprint("client", i), time.Now())) // all cost the same
	}
	var got []string
	for offset := 0; offset < 12; offset += 3 {
		r := usage(t, l, Query{By: []string{"client"}, Offset: offset, Limit: 3})
		if len(r.Rows)+r.OmittedRows != 7 || r.Total.Requests != 7 {
			t.Errorf("from %d there are %d rows, %d omitted and %d requests", offset, len(r.Rows), r.OmittedRows, r.Total.Requests)
		}
		for _, line := range r.Rows {
			got = append(got, strings.TrimPrefix(line.Client, "client"))
		}
	}
	if strings.Join(got, "") != "0123456" {
		t.Errorf("the pages have %q", got)
	}
}

func TestNothingHidesAFormulaInACell(t *testing.T) {
	for text, want := range map[string]string{"\t =1": "'  =1", "a\n=1": "a =1", "a;@b": "a;'@b", "＝1": "'＝1", "acme/api-2": "acme/api-2"} {
		if got := inert(text); got != want {
			t.Errorf("%q is written as %q, want %q", text, got, want)
		}
	}
}

func TestAQueryThatMakesNoSenseSaysWhy(t *testing.T) {
	l, now := alone(t), time.Now()
	for want, q := range map[string]Query{
		"use any of client":   {By: []string{"cleint"}},
		"names day twice":     {By: []string{"day", "day"}},
		"of ten seconds":      {Step: time.Second},
		"must be before":      {Filter: Filter{Since: now.Add(-time.Minute), Until: now.Add(-time.Hour)}},
		"go back only to":     {Filter: Filter{Since: now.Add(-day)}, Step: 10 * time.Second},
		"totalled by the day": {By: []string{"conversation"}, Step: time.Hour},
		"over 10000 steps":    {Filter: Filter{Since: time.Unix(0, 0)}, Step: day},
		"not UTF-8":           {Filter: Filter{Client: "\xff"}},
	} {
		if _, err := l.Usage(t.Context(), q); !errors.Is(err, ErrQuery) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", q, err, want)
		}
	}
}

func TestTimesMayBeWrittenInManyWays(t *testing.T) {
	now := time.Date(2026, 12, 25, 11, 30, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"2026-12-01": "2026-12-01 00:00", "2026-11": "2026-11-01 00:00", "2026-12-01 09:15": "2026-12-01 09:15",
		"2026-12-01t09:00:00z": "2026-12-01 09:00", "2026-12-01T09:00:00+02:00": "2026-12-01 07:00", "2026-12-01T09:00:00 02:00": "2026-12-01 07:00",
		"90m": "2026-12-25 10:00", "7d": "2026-12-18 11:30", "-1h": "2026-12-25 10:30", "2 weeks": "2026-12-11 11:30",
		"Today": "2026-12-25 00:00", "yesterday": "2026-12-24 00:00", "week": "2026-12-21 00:00", "month": "2026-12-01 00:00",
		"30": "", "12/01/2026": "", "2026-13-01": "", "0001-01-01": "", "soon": "",
	} {
		got, err := ParseTime(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format("2006-01-02 15:04") != want {
			t.Errorf("%q is %v (%v), want %q", text, got, err, want)
		}
	}
}

// month fills a ledger, through its usual writer, with 30 days of 50 clients on 4
// models with 4 keys each, in conversations of about 50 requests.
func month(b *testing.B, rows int, now time.Time) *Ledger {
	l, random := alone(b), rand.New(rand.NewPCG(1, 2))
	for i := range rows {
		client := random.IntN(50)
		row := served(fmt.Sprint("client", client), now.Add(-30*day+30*day/time.Duration(rows)*time.Duration(i)))
		talk := rand.New(rand.NewPCG(uint64(client), uint64(i/2500)))
		row.Team, row.Conversation = fmt.Sprint("team", client%5), fmt.Sprintf("%016x", talk.Uint64())
		row.Served = Place{"lab", fmt.Sprint("model", talk.IntN(4)), fmt.Sprint("key", talk.IntN(4))}
		row.Steps[0].Place = row.Served
		if l.Record(row); i%maxBatch == 0 {
			must(b, l.flush())
		}
	}
	must(b, l.flush())
	must(b, l.store.apply(b.Context()))
	must(b, l.store.expire(b.Context(), now, l.retention))
	return l
}

// BenchmarkMonthReport takes turns between a small and a large ledger, so that
// other load on the machine slows both alike.
func BenchmarkMonthReport(b *testing.B) {
	now, sizes := time.Now(), [...]int{500_000, 5_000_000}
	ledgers := [...]*Ledger{month(b, sizes[0], now), month(b, sizes[1], now)}
	for _, by := range []string{"model", "client", "team", "key", "day", "conversation"} {
		b.Run("by="+by, func(b *testing.B) {
			var took [2]float64
			for b.Loop() {
				for i, l := range ledgers {
					began := time.Now()
					r := usage(b, l, Query{By: []string{by}, Filter: Filter{Since: now.Add(-30 * day).Truncate(day)}})
					if took[i] += time.Since(began).Seconds(); r.Total.Requests != int64(sizes[i]) {
						b.Fatalf("the report counts %d requests of %d", r.Total.Requests, sizes[i])
					}
				}
			}
			b.ReportMetric(1000*took[0]/float64(b.N), "ms/500k")
			b.ReportMetric(1000*took[1]/float64(b.N), "ms/5M")
			b.ReportMetric(took[1]/took[0], "ratio")
		})
	}
}
