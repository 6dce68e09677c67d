package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/node/internal/sleep"
	"github.com/spillway-gateway/spillway/proto/ledgerpb"
)

// One request adds to five roll-ups or more, and writing those costs several times
// what its row does. So the transaction that stores a batch of rows only adds one
// entry to the journal, which says what they change. Peers copy those entries.
// Before a report, and otherwise about once a minute, a node sums its journal in
// memory and writes each roll-up that has changed, once.

const (
	// The journal is applied after applyEvery, or sooner if it has maxUnapplied changes.
	applyEvery   = time.Minute
	maxUnapplied = 100_000
	// maxSums bounds the roll-ups in memory meanwhile.
	maxSums = 64_000
	// keepJournal is how long an entry is kept for peers. Later they copy roll-ups.
	keepJournal = time.Minute
)

// journal stores the batches that follow on from a run's version, and moves that on.
func (s *store) journal(tx *sql.Tx, id int64, r *run, batches []*ledgerpb.Batch) error {
	for _, b := range batches {
		if !r.exact || b.After != r.version {
			continue
		}
		_, err := tx.Exec("INSERT INTO journal (run, after, version, stored, changes) VALUES (?, ?, ?, ?, ?)", id, b.After, b.Version, time.Now().Unix(), b.Changes)
		if err != nil {
			return err
		}
		r.version = b.Version
		s.unapplied.Add(changesIn(b))
	}
	return nil
}

// eachBatch passes a run's batches to f, from a version on, until one is missing or
// f returns false.
func (s *store) eachBatch(ctx context.Context, id, after int64, f func(*ledgerpb.Batch) (more bool)) error {
	var b ledgerpb.Batch
	const query = "SELECT after, version, changes FROM journal WHERE run = ? AND after >= ? ORDER BY after"
	return s.read(ctx, query, []any{id, after}, []any{&b.After, &b.Version, &b.Changes}, func() error {
		if b.After != after || !f(&ledgerpb.Batch{After: b.After, Version: b.Version, Changes: b.Changes}) {
			return errEnough
		}
		after = b.Version
		return nil
	})
}

// keepApplied applies the journal now and then, until ctx ends.
func (l *Ledger) keepApplied(ctx context.Context) {
	for last := time.Now(); sleep.For(ctx, time.Second); {
		if time.Since(last) < applyEvery && l.store.unapplied.Load() < maxUnapplied {
			continue
		}
		if err := l.store.apply(ctx); err != nil && ctx.Err() == nil && l.fault.Load() == nil {
			l.log.Warn("cannot bring the ledger's totals up to date", "error", err)
		}
		last = time.Now()
	}
}

// apply brings the roll-ups up to all that is in the journal.
func (s *store) apply(ctx context.Context) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	s.unapplied.Store(0)
	runs, err := s.queryRuns(ctx, "WHERE version > applied")
	for id := range runs {
		err = cmp.Or(err, s.applyRun(ctx, id))
	}
	return err
}

// applyRun is apply for one run. The caller holds s.applying.
func (s *store) applyRun(ctx context.Context, id int64) error {
	r, err := s.findRun(ctx, id)
	for goal := r.version; err == nil && r.applied < goal; {
		r.applied, err = s.applySome(ctx, id, r)
	}
	return err
}

var errJournalGap = errors.New("its journal lacks an entry; " + replaceAdvice)

// applySome applies as many batches as fit in memory, and returns their last version.
//
// It writes in short transactions, so that new rows are never kept waiting. If it
// is cut off between two, the next call sums the very same batches again. The
// roll-ups that were written then have the same versions, and are skipped.
func (s *store) applySome(ctx context.Context, id int64, r run) (version int64, err error) {
	resuming := r.applying > r.applied
	all := sums{}
	var unreadable error
	err = s.eachBatch(ctx, id, r.applied, func(b *ledgerpb.Batch) bool {
		version = b.Version
		if unreadable = all.add(b.Changes); unreadable != nil {
			return false
		}
		if resuming {
			return version < r.applying
		}
		return len(all) < maxSums
	})
	if err = cmp.Or(err, unreadable); err != nil {
		return 0, err
	}
	if len(all) == 0 {
		return 0, errJournalGap
	}

	left := len(all)
	for some := range slices.Chunk(slices.SortedFunc(maps.Values(all), inTableOrder), maxBatch) {
		left -= len(some)
		err := s.advance(id, func(tx *sql.Tx, r *run) error {
			r.applying = version
			if left == 0 {
				r.applied = version
			}
			return writeRollups(tx, id, some, adding)
		})
		if err != nil {
			return 0, err
		}
	}
	return version, nil
}

// inTableOrder sorts roll-ups so that one write mostly finds the pages that the last one used.
func inTableOrder(a, b *rollup) int {
	if a.grain != b.grain || a.start != b.start {
		return cmp.Or(cmp.Compare(a.grain, b.grain), cmp.Compare(a.start, b.start))
	}
	return cmp.Or(strings.Compare(a.client, b.client), strings.Compare(a.Key, b.Key), strings.Compare(a.conversation, b.conversation))
}

// eachUnapplied passes to f what the journal has yet to add to daily roll-ups. The
// caller holds s.applying.
func (s *store) eachUnapplied(ctx context.Context, f func(id int64, r *rollup)) error {
	var id int64
	var encoded []byte
	var begun bool
	// These are the sums of batches that were being applied when that was cut off.
	cutOff := map[int64]sums{}
	const query = "SELECT run, changes, after < applying FROM runs JOIN journal USING (run) WHERE runs.version > applied AND after >= applied"
	err := s.read(ctx, query, nil, []any{&id, &encoded, &begun}, func() error {
		if begun {
			if cutOff[id] == nil {
				cutOff[id] = sums{}
			}
			return cutOff[id].add(encoded)
		}
		batch := sums{}
		err := batch.add(encoded)
		for _, r := range batch {
			if r.grain == days {
				f(id, r)
			}
		}
		return err
	})
	for id, all := range cutOff {
		err = cmp.Or(err, s.eachUnwritten(ctx, id, all, f))
	}
	return err
}

// eachUnwritten passes to f the daily sums that are newer than their stored roll-ups.
func (s *store) eachUnwritten(ctx context.Context, id int64, all sums, f func(id int64, r *rollup)) error {
	const query = "SELECT version FROM rollups WHERE (run, " + bucketColumns + ") = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
	for _, r := range all {
		if r.grain != days {
			continue
		}
		var stored int64
		args := []any{id, int64(r.grain), r.start, r.client, r.team, r.agent, r.Provider, r.Model, r.Key, r.conversation}
		if err := s.read(ctx, query, args, []any{&stored}, func() error { return nil }); err != nil {
			return err
		}
		if stored < r.version {
			f(id, r)
		}
	}
	return nil
}
