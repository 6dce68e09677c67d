package ledger

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/spillway-gateway/spillway/proto/ledgerpb"
)

// Migrations are plain SQL, so that they cannot come to depend on today's types.
// One that has been released never changes.
//
//go:embed migrations/*.sql
var migrations embed.FS

// A store is the database.
type store struct {
	path           string
	writer, reader *sql.DB
	// loss says what the database lacked when it was prepared, if anything.
	loss atomic.Pointer[string]

	writing sync.Mutex // held for each transaction
	// prepared is set once the schema is ready.
	prepared atomic.Bool
	moves    moveLog

	// applying is held to change roll-ups, or to read them as of one version.
	applying sync.Mutex
	// unapplied is about how many changes the journal has taken since it was applied.
	unapplied atomic.Int64
}

const idleConnections = 2

// newStore does no I/O.
func newStore(path string) (*store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &store{path: path}
	// A commit survives the process at once, and a power cut after a checkpoint.
	if s.writer, err = s.open(1, "_txlock=immediate&_pragma=journal_mode(wal)&_pragma=synchronous(normal)&_pragma=journal_size_limit(16000000)&_pragma=cache_size(-8000)"); err != nil {
		return nil, err
	}
	s.reader, err = s.open(4, "_pragma=query_only(1)")
	return s, err
}

func (s *store) open(connections int, options string) (*sql.DB, error) {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/"), RawQuery: "_pragma=busy_timeout(5000)&_pragma=temp_store(memory)&" + options}
	db, err := sql.Open("sqlite", uri.String())
	if err == nil {
		db.SetMaxOpenConns(connections)
	}
	return db, err
}

func (s *store) close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }

// reconnect closes the idle connections. One that was opened on a read-only disk
// would never write, whatever became of the disk.
func (s *store) reconnect() {
	for _, db := range []*sql.DB{s.reader, s.writer} {
		db.SetMaxIdleConns(0)
		db.SetMaxIdleConns(idleConnections)
	}
}

// prepare brings the schema up to date, unless that has been done.
func (s *store) prepare() error {
	if s.prepared.Load() {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	info, err := os.Stat(s.path)
	wasEmpty := err == nil && info.Size() == 0
	if errors.Is(err, fs.ErrNotExist) { // SQLite would make the file readable by all.
		if err := os.WriteFile(s.path, nil, 0o600); err != nil {
			return err
		}
	}
	if err := s.migrate(migrations); err != nil {
		return err
	}
	loss, err := s.findLoss(wasEmpty)
	if err != nil {
		return err
	}
	if loss != "" {
		s.loss.Store(&loss)
	}
	s.prepared.Store(true)
	return nil
}

func (s *store) migrate(files fs.FS) error {
	names, err := fs.Glob(files, "migrations/*.sql")
	if err != nil {
		return err
	}
	var done int
	if err := s.writer.QueryRow("PRAGMA user_version").Scan(&done); err != nil {
		return err
	}
	if done > len(names) {
		return fmt.Errorf("a later release wrote it (format %d; this one reads up to %d), so run that release", done, len(names))
	}
	for ; done < len(names); done++ {
		script, err := fs.ReadFile(files, names[done])
		if err != nil {
			return err
		}
		err = s.transact(func(tx *sql.Tx) error {
			_, err := tx.Exec(fmt.Sprintf("%s\nPRAGMA user_version = %d", script, done+1))
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", names[done], err)
		}
	}
	return nil
}

func (s *store) transact(do func(*sql.Tx) error) error {
	tx, err := s.writer.Begin()
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // a full disk has rolled it back already
		return err
	}
	return tx.Commit()
}

// append stores this run's rows, and what they add to its roll-ups.
func (s *store) append(id int64, node string, rows []*ledgerpb.Row, totals changes) error {
	return s.advance(id, func(tx *sql.Tx, r *run) error {
		const columns = "id, client, team, agent, conversation, asked, provider, model, key, failure, tags, marks, body"
		if err := insertAll(tx, "requests", columns, "", rows, appendRowValues); err != nil {
			return err
		}
		batches, err := totals.batches(r.version)
		if err != nil {
			return err
		}
		r.node = node
		return s.journal(tx, id, r, batches)
	})
}

func appendRowValues(values []any, r *ledgerpb.Row) ([]any, error) {
	body, err := proto.Marshal(r)
	values = append(values, r.Id, r.Client, r.Team, r.Agent, r.Conversation, r.Asked, r.Place.Provider, r.Place.Model, r.Place.Key)
	return append(values, r.Failure, encodeTags(storedTags(r)), int64(marksOf(r)), body), err
}

// expire deletes in small steps, so that new rows are never kept waiting.
func (s *store) expire(ctx context.Context, now time.Time, retention time.Duration) error {
	if err := s.prepare(); err != nil {
		return err
	}
	drop := func(query string, args ...any) error {
		for {
			s.writing.Lock()
			result, err := s.writer.ExecContext(ctx, query, append(args, maxBatch)...)
			s.writing.Unlock()
			if err != nil {
				return err
			}
			if n, err := result.RowsAffected(); err != nil || n < maxBatch {
				return err
			}
		}
	}
	err := drop("DELETE FROM requests WHERE position IN (SELECT position FROM requests WHERE id < ? LIMIT ?)", idAt(now.Add(-retention)))
	if err == nil {
		err = drop("DELETE FROM journal WHERE rowid IN (SELECT journal.rowid FROM journal JOIN runs USING (run) WHERE stored < ? AND journal.version <= applied LIMIT ?)",
			now.Add(-keepJournal).Unix())
	}
	for g := tenSeconds; g <= taggedDays && err == nil; g++ {
		err = drop("DELETE FROM rollups WHERE (run, version) IN (SELECT run, version FROM rollups WHERE grain = ? AND start < ? LIMIT ?)",
			int64(g), g.oldest(now, retention).Unix())
	}
	return err
}

// read is [each] on a connection that never holds up a write.
func (s *store) read(ctx context.Context, query string, args, into []any, f func() error) error {
	err := s.prepare()
	if err == nil {
		return each(ctx, s.reader, query, args, into, f)
	}
	// Budgets must not forget what was spent because the disk is full.
	if s.readUnprepared(ctx, query, args, into, f) == nil {
		return nil
	}
	return fmt.Errorf("this node cannot open its ledger (%w); free some space in its data directory, or ask another node", err)
}

// readBetweenApplies is [store.read] at a moment when the journal is not being
// applied. It holds that up only until it has a snapshot.
func (s *store) readBetweenApplies(ctx context.Context, query string, args, into []any, f func() error) error {
	if !s.prepared.Load() {
		return s.read(ctx, query, args, into, f)
	}
	s.applying.Lock()
	snapshot, err := s.reader.BeginTx(ctx, nil)
	if err == nil {
		defer func() { _ = snapshot.Rollback() }()                       // It has changed nothing.
		_, err = snapshot.ExecContext(ctx, "SELECT 1 FROM runs LIMIT 1") // The first read takes the snapshot.
	}
	s.applying.Unlock()
	if err != nil {
		return err
	}
	return each(ctx, snapshot, query, args, into, f)
}

// A querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// errEnough ends a call of [each] early, and without an error.
var errEnough = errors.New("enough rows")

// each scans every result of a query into the same places, and calls f after each.
func each(ctx context.Context, db querier, query string, args, into []any, f func() error) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if err := f(); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

// A where builds a query's conditions.
type where struct {
	conditions []string
	args       []any
}

func (w *where) add(condition string, args ...any) {
	w.conditions, w.args = append(w.conditions, condition), append(w.args, args...)
}

// match adds a condition on one value, unless the value is empty.
func (w *where) match(condition, value string) {
	if value != "" {
		w.add(condition, value)
	}
}

func (w *where) String() string { return strings.Join(w.conditions, " AND ") }
