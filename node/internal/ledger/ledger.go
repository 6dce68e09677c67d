// Package ledger records what became of each request, and reports on the fleet.
//
// Each node keeps the rows of its own requests in SQLite, written in batches off
// the request path. With each batch it notes in a journal what that adds to the
// roll-ups: totals by period, client, model and so on. Nodes copy all totals from
// one another, so a report is a local query after a last pull, and a node's totals
// outlive it. Rows are not copied; listing them asks every node.
//
// Roll-ups belong to a run, which is one life of one node's process. Only that
// run adds to them, and it numbers each change. So copies never conflict, even
// after a data directory has been lost, restored or rolled back by a power cut.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"google.golang.org/grpc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/spillway-gateway/spillway/cluster"
	"github.com/spillway-gateway/spillway/node/internal/sleep"
	"github.com/spillway-gateway/spillway/proto/ledgerpb"
)

// A Cluster is the way to the other nodes' ledgers.
type Cluster interface {
	Self() cluster.Member
	Members() []cluster.Member
	Dial(memberID string) (grpc.ClientConnInterface, error)
	RegisterService(*grpc.ServiceDesc, any)
}

// Config describes a ledger. Set every field.
type Config struct {
	DataDir string
	// Retention is how long rows, and totals by conversation, are kept.
	Retention time.Duration
	Cluster   Cluster
	Logger    *slog.Logger
	Metrics   *metrics.Set
}

// File is the database's name in the data directory.
const File = "ledger.db"

const (
	// batchPause gathers rows into batches. It bounds what a crash can lose.
	batchPause = 250 * time.Millisecond
	retryPause = time.Second
	// maxBatch keeps a transaction short.
	maxBatch = 2000
	// maxWaiting bounds the rows in memory, when the disk is slow or full.
	maxWaiting = 50_000
)

// A Ledger is one node's records and its copy of the fleet's totals.
type Ledger struct {
	cluster       Cluster
	log           *slog.Logger
	retention     time.Duration
	store         *store
	run           int64
	peerTimeout   time.Duration
	maxScan       int
	partialSearch time.Duration

	wake  chan struct{}
	mu    sync.Mutex // never held during I/O
	inbox []*Row
	// pulled is what the last whole pull from each peer left, by member id.
	pulled map[string]pulled

	flushing sync.Mutex // covers the rest of this group
	rows     []*ledgerpb.Row
	totals   changes
	tags     tagLimiter

	// fault is why the last write failed, or nil if it did not.
	fault atomic.Pointer[error]
	// damaged is set once the database is known to be, and lossLogged once any loss is in the log.
	damaged, lossLogged atomic.Bool
	waiting             atomic.Int64
	written, lost       *metrics.Counter
}

// Open opens the ledger and offers it to the cluster, which must not have
// started. A disk that is full or read-only does not keep it from opening.
func Open(c Config) (*Ledger, error) {
	l := &Ledger{
		cluster: c.Cluster, log: c.Logger, retention: c.Retention, peerTimeout: defaultPeerTimeout,
		maxScan: defaultMaxScan, partialSearch: defaultPartialSearch,
		run: rand.Int64(), wake: make(chan struct{}, 1), totals: changes{}, pulled: map[string]pulled{},
		written: c.Metrics.NewCounter("spillway_ledger_rows_written_total"),
		lost:    c.Metrics.NewCounter("spillway_ledger_rows_lost_total"),
	}
	path := filepath.Join(c.DataDir, File)
	var err error
	if l.store, err = newStore(path); err != nil {
		return nil, err
	}
	if err := l.store.prepare(); unwritable(err) {
		l.noteWrite(err)
	} else if err != nil {
		_ = l.store.close()
		return nil, fmt.Errorf("cannot use the ledger %s: %w; to start without this node's rows, move that file away, and totals will be copied back from its peers", path, err)
	}
	l.noteLoss()
	c.Metrics.NewGauge("spillway_ledger_damaged", func() float64 {
		if l.damaged.Load() || l.store.loss.Load() != nil {
			return 1
		}
		return 0
	})
	c.Metrics.NewGauge("spillway_ledger_rows_waiting", func() float64 { return float64(l.waiting.Load()) })
	c.Metrics.NewGauge("spillway_ledger_writable", func() float64 {
		if l.fault.Load() != nil {
			return 0
		}
		return 1
	})
	c.Cluster.RegisterService(&ledgerpb.Ledger_ServiceDesc, service{l: l})
	return l, nil
}

// RunID names this life of the process in the fleet's totals.
func (l *Ledger) RunID() int64 { return l.run }

// Record takes a finished request's row, which must not change afterwards. It
// never waits for the disk. A request that no client answers for is not kept,
// or strangers could fill the disk.
func (l *Ledger) Record(row *Row) {
	if row.Client == "" {
		return
	}
	l.mu.Lock()
	if len(l.inbox) < maxWaiting {
		l.inbox = append(l.inbox, row)
	} else {
		l.lost.Inc()
	}
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Ping returns once a row could be recorded.
func (l *Ledger) Ping() {
	l.mu.Lock()
	defer l.mu.Unlock()
}

// Run writes rows, copies totals and drops what has expired, until ctx ends.
func (l *Ledger) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { l.replicate(ctx) })
	workers.Go(func() { l.keepApplied(ctx) })
	workers.Go(func() { l.expire(ctx) })
	workers.Go(func() { l.verify(ctx) })
	for {
		if l.fault.Load() == nil {
			select {
			case <-ctx.Done():
				return
			case <-l.wake:
			}
		}
		pause := batchPause
		if l.flush() != nil {
			pause = retryPause
		}
		if !sleep.For(ctx, pause) {
			return
		}
	}
}

// Close writes the last rows. Call it once Run has returned.
func (l *Ledger) Close() error {
	if err := l.flush(); err != nil {
		l.log.Error("stopping with ledger rows that could not be written", "rows", l.waiting.Load(), "lost_earlier", l.lost.Get(), "error", err)
	}
	return l.store.close()
}

// flush writes every row that has been recorded. What cannot be written waits
// for the next flush. Past a limit rows are dropped, but still count in totals.
func (l *Ledger) flush() (err error) {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	inbox := l.inbox
	l.inbox = nil
	l.mu.Unlock()

	for _, row := range inbox {
		l.totals.add(row, l.tags.admit(row))
		if len(l.rows) < maxWaiting {
			l.rows = append(l.rows, encode(row))
		} else {
			l.lost.Inc()
		}
	}
	if len(l.rows)+len(l.totals) == 0 && l.fault.Load() == nil {
		return nil
	}
	defer func() {
		l.waiting.Store(int64(len(l.rows)))
		l.noteWrite(err)
	}()
	for {
		batch := l.rows[:min(len(l.rows), maxBatch)]
		if err := l.store.append(l.run, l.cluster.Self().Name, batch, l.totals); err != nil {
			l.totals = l.totals.shed(maxWaiting)
			return err
		}
		l.written.Add(len(batch))
		clear(l.totals)
		if l.rows = l.rows[len(batch):]; len(l.rows) == 0 {
			l.rows = nil
			l.store.saveCount()
			return nil
		}
	}
}

// noteWrite logs when writing begins to fail, and when it works again.
func (l *Ledger) noteWrite(err error) {
	l.noteLoss()
	if corrupt(err) {
		l.damaged.Store(true)
	}
	if sqliteCode(err) == sqlite3.SQLITE_READONLY {
		l.store.reconnect()
	}
	if err != nil && l.fault.Swap(&err) == nil {
		l.log.Error("cannot write the ledger; requests are still served, and their rows wait in memory", "error", err)
	}
	if err == nil && l.fault.Swap(nil) != nil {
		l.log.Info("the ledger is being written again", "rows_lost", l.lost.Get())
	}
}

// Troubles tells an operator which running nodes' ledgers are incomplete, and why.
// It does not wait for them.
func (l *Ledger) Troubles() []string {
	troubles := []string{l.trouble()}
	peers := l.peers()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range peers {
		if m.Alive {
			troubles = append(troubles, l.pulled[m.ID].trouble)
		}
	}
	return slices.DeleteFunc(troubles, func(t string) bool { return t == "" })
}

func (l *Ledger) trouble() string { return strings.TrimSpace(l.damage() + " " + l.writeTrouble()) }

func (l *Ledger) writeTrouble() string {
	name, lost := l.cluster.Self().Name, l.lost.Get()
	if err := l.fault.Load(); err != nil {
		return fmt.Sprintf("Node %s cannot write its ledger: %v. Requests are still served. %d rows wait in memory, are missing from reports, and will be lost if it stops; %d are lost already. Free some space in its data directory.",
			name, *err, l.waiting.Load(), lost)
	}
	if lost > 0 {
		return fmt.Sprintf("Node %s has lost %d ledger rows since it started, because its disk was full or too slow.", name, lost)
	}
	return ""
}

// expire drops old rows and roll-ups until ctx ends.
func (l *Ledger) expire(ctx context.Context) {
	for {
		err := l.store.expire(ctx, time.Now(), l.retention)
		if err != nil && ctx.Err() == nil && l.fault.Load() == nil {
			l.log.Warn("cannot drop old ledger rows", "error", err)
		}
		if !sleep.For(ctx, time.Minute) {
			return
		}
	}
}

// ErrQuery is matched by the errors of questions that cannot be answered as put.
var ErrQuery = errors.New("bad query")

type queryError struct{ error }

func (queryError) Is(target error) bool { return target == ErrQuery }

func badQuery(format string, args ...any) error { return queryError{fmt.Errorf(format, args...)} }
