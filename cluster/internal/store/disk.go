package store

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// This file keeps a store going on a disk that is full, read-only or stalled. Such
// a node cannot vote or take entries. It gets the state from a peer instead, holds
// it in memory, and writes everything out when the disk allows.

const (
	// repairInterval is the pause between attempts to write what could not be.
	repairInterval = time.Second
	// stallAfter is how long a write may take before the disk counts as failing.
	stallAfter = 5 * time.Second
)

var errStalled = fmt.Errorf("a write has taken more than %v", stallAfter)

// DiskError returns why the store's files lack what it holds in memory, or nil.
func (s *Store) DiskError() error {
	var unstarted, unsaved, stalled error
	if err := s.unstarted.Load(); err != nil {
		unstarted = *err
	}
	if err := s.unsaved.Load(); err != nil {
		unsaved = *err
	}
	// repair takes its turn after any write in progress, so its time covers theirs.
	if began := s.fsm.repairing.Load(); began != nil && time.Since(*began) > stallAfter {
		stalled = errStalled
	}
	return cmp.Or(s.log.err(), unstarted, unsaved, stalled)
}

// keepRepairing calls repair until ctx ends.
func (s *Store) keepRepairing(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			s.repairState(time.Now())
			return
		case <-time.After(repairInterval):
		}
		if err := s.repair(ctx); err != nil {
			s.config.Failed(err)
			return
		}
	}
}

// repair writes what the files lack, and starts Raft if it is not running. It
// fails only for a reason other than a disk that cannot be written.
func (s *Store) repair(ctx context.Context) error {
	s.fsm.repairing.Store(new(time.Now()))
	defer s.fsm.repairing.Store(nil)
	s.repairState(time.Now())
	err := s.log.sync()
	if err != nil || s.raft() != nil {
		return nil //nolint:nilerr // DiskError reports it.
	}
	snapshots, err := openSnapshots(s.config.Dir, s.logger)
	if err != nil {
		s.unstarted.Store(&err)
		return nil //nolint:nilerr // DiskError reports it.
	}
	defer s.unstarted.Store(nil)
	if err := checkSnapshots(s.config.Dir, snapshots, s.config.Key, s.log); err != nil {
		return damaged(err)
	}
	return s.startRaft(ctx, snapshots)
}

// repairState writes a state that was imported, could not be saved, or is overdue.
func (s *Store) repairState(now time.Time) {
	s.fsm.mu.Lock()
	defer s.fsm.mu.Unlock()
	if state := s.fsm.imported.Swap(nil); state != nil {
		s.machine.advance(state)
	}
	if s.unsaved.Load() != nil || s.journal.overdue(now) {
		s.save(s.machine.state.Load())
	}
}

// Import passes a peer's sealed state to Applied at once, and leaves the writing
// to repair. So a disk that stalls holds up no revocation.
func (s *Store) Import(sealed []byte) error {
	state, err := OpenState(s.config.Key, sealed)
	if err != nil {
		return err
	}
	s.fsm.imported.Store(state)
	s.config.Applied(state)
	return nil
}

// A lockedMachine lets repair take turns with Raft.
type lockedMachine struct {
	mu      sync.Mutex
	machine *machine

	imported  atomic.Pointer[State]     // for repair to apply, if any
	repairing atomic.Pointer[time.Time] // when repair began, if it is running
}

func (m *lockedMachine) Apply(entry *raft.Log) any { return m.ApplyBatch([]*raft.Log{entry})[0] }

func (m *lockedMachine) ApplyBatch(entries []*raft.Log) []any {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.machine.ApplyBatch(entries)
}

func (m *lockedMachine) Snapshot() (raft.FSMSnapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.machine.Snapshot()
}

func (m *lockedMachine) Restore(r io.ReadCloser) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.machine.Restore(r)
}
