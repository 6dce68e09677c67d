package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/spillway-gateway/spillway/cluster/internal/datadir"
	"github.com/spillway-gateway/spillway/cluster/internal/seal"
	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

const (
	logFile = "raft.db"
	// stateFile holds the applied state. Raft applies nothing until it has a
	// leader, and a node must serve without one.
	stateFile     = "state"
	keptSnapshots = 2
)

// Create makes the store of a node that joins a cluster in the given state.
func Create(dir string, key seal.Key, state *State) error {
	// Anything here is left from an attempt that ended before Raft ran.
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	log, err := raftboltdb.NewBoltStore(filepath.Join(dir, logFile))
	if err != nil {
		return err
	}
	return errors.Join(log.Close(), saveState(dir, key, state))
}

// Found makes the store of a new cluster, whose one member is its one voter.
// The first state is a snapshot rather than a command, so it needs no election,
// and the versions of a restored catalog go on rising from where they were.
func Found(dir string, key seal.Key, state *State) error {
	if err := Create(dir, key, state); err != nil {
		return err
	}
	snapshots, err := openSnapshots(dir, hclog.NewNullLogger())
	if err != nil {
		return err
	}
	founder := state.Members[0].Id
	voters := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(founder), Address: raft.ServerAddress(founder)}}}
	_, encoder := raft.NewInmemTransport("") // used only to encode the address
	sink, err := snapshots.Create(raft.SnapshotVersionMax, state.Index, 1, voters, state.Index, encoder)
	if err != nil {
		return err
	}
	return snapshot{key, state}.Persist(sink)
}

// ErrDamaged means that a file of the store is missing or cannot be read.
var ErrDamaged = errors.New("the cluster's data is damaged")

func damaged(err error) error {
	if errors.Is(err, ErrTooOld) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

// Load checks the files of a store that is not open, and returns its applied state.
func Load(dir string, key seal.Key) (*State, error) {
	state, err := readState(dir, key)
	if err != nil {
		return nil, damaged(err)
	}
	if state, err = replayJournal(dir, key, state); err != nil {
		return nil, damaged(err)
	}
	log, err := readLog(dir, key)
	if err != nil {
		return nil, damaged(err)
	}
	// On a disk that cannot be written, they are checked when Raft starts.
	if snapshots, err := openSnapshots(dir, hclog.NewNullLogger()); err == nil {
		if err := checkSnapshots(dir, snapshots, key, log); err != nil {
			return nil, damaged(err)
		}
	}
	// The log is further on if a full disk took an entry and not the state that
	// follows, or the journal has lost its end. There may be no leader to say how
	// much of it is committed, but on a lone node all of it is.
	m := offlineMachine(key, state)
	committed := knownCommitted(log.entries())
	for _, entry := range log.entries() {
		if entry.Index <= committed || len(m.state.Load().Members) == 1 {
			m.Apply(entry)
		}
	}
	return m.state.Load(), m.halted
}

// knownCommitted returns the index of the last command that a log proves to be
// committed. A leader logs a barrier only once its previous command is: see
// [Store.Update] and [Store.announce].
func knownCommitted(entries []*raft.Log) uint64 {
	for i := len(entries) - 1; i > 0; i-- {
		command, next := entries[i-1], entries[i]
		if command.Type == raft.LogCommand && next.Type == raft.LogBarrier && next.Term == command.Term {
			return command.Index
		}
	}
	return 0
}

func readState(dir string, key seal.Key) (*State, error) {
	path := filepath.Join(dir, stateFile)
	sealed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	state, err := OpenState(key, sealed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return state, nil
}

func saveState(dir string, key seal.Key, state *State) error {
	sealed, err := SealState(key, state)
	if err != nil {
		return err
	}
	return datadir.WriteFile(filepath.Join(dir, stateFile), sealed)
}

// Salvage returns the latest state that can be pieced together from a store
// that is not open. That includes commands not known to be committed, since
// the leader may have acknowledged them just before it was lost.
func Salvage(dir string, key seal.Key) (*State, error) {
	m := offlineMachine(key, NewState(&clusterpb.State{}))

	// Any one of the three sources may be the damaged one.
	state, stateErr := readState(dir, key)
	if stateErr == nil {
		state, stateErr = replayJournal(dir, key, state)
		m.advance(state)
	}
	snapshotsErr := restoreSnapshots(dir, m)
	log, logErr := readLog(dir, key)
	m.ApplyBatch(log.entries()) // If there is a gap, the commands after it name a state that never comes.
	if err := errors.Join(stateErr, snapshotsErr, logErr, m.halted); m.state.Load().Index == 0 || errors.Is(err, ErrTooOld) {
		return nil, fmt.Errorf("no usable state in %s: %w; move that folder's parent away, then join the cluster again or restore a backup", dir, err)
	}
	return m.state.Load(), nil
}

func restoreSnapshots(dir string, m *machine) error {
	snapshots, err := openSnapshots(dir, hclog.NewNullLogger())
	if err != nil {
		return err
	}
	list, err := snapshots.List()
	for _, meta := range list {
		_, r, openErr := snapshots.Open(meta.ID)
		if openErr == nil {
			openErr = errors.Join(m.Restore(r), r.Close())
		}
		err = errors.Join(err, openErr)
	}
	return err
}

// offlineMachine returns a machine that saves nothing and tells nobody.
func offlineMachine(key seal.Key, state *State) *machine {
	m := &machine{key: key, advanced: func(*State, []*raft.Log) {}, failed: func(error) {}}
	m.state.Store(state)
	return m
}
