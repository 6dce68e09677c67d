package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/spillway-gateway/spillway/cluster/internal/seal"
)

// This file reads Raft's files without trusting them, since Raft meets damage with a panic.

// readLog reads a store's log into memory, and changes no file. With an error
// it returns any entries that it could read.
func readLog(dir string, key seal.Key) (*raftLog, error) {
	l := newRaftLog(filepath.Join(dir, logFile))
	// A node that forgot its log and its votes could undo a committed edit.
	content, err := os.ReadFile(l.path)
	if err != nil {
		return l, err
	}
	if err = checkBolt(content); err == nil {
		err = recoverPanic(func() error { return l.read(key) })
	}
	if err != nil {
		return l, fmt.Errorf("%s: %w", l.path, err)
	}
	return l, nil
}

func (l *raftLog) read(key seal.Key) error {
	file, err := raftboltdb.New(raftboltdb.Options{Path: l.path, BoltOptions: &bbolt.Options{ReadOnly: true, Timeout: time.Second}})
	if err != nil {
		return err
	}
	defer file.Close()
	entries, err := lastRun(file)
	if err := errors.Join(err, l.InmemStore.StoreLogs(entries)); err != nil {
		return err
	}
	for _, name := range []string{termKey, voteTermKey, voteKey} {
		value, err := file.Get([]byte(name))
		if errors.Is(err, raftboltdb.ErrKeyNotFound) {
			continue
		}
		badNumber := name != voteKey && len(value) != 8
		if err != nil || badNumber {
			return fmt.Errorf("%w at %s", errCorrupt, name)
		}
		l.values[name] = value
	}
	term, _ := l.GetUint64([]byte(termKey)) // zero if there is none
	for _, entry := range slices.Backward(entries) {
		if entry.Term > term {
			return fmt.Errorf("%w at entry %d", errCorrupt, entry.Index)
		}
		if err := checkEntry(key, entry); err != nil {
			return err
		}
		term = entry.Term
	}
	return nil
}

// lastRun returns the entries at the end of a log that have no gap between them.
func lastRun(log raft.LogStore) ([]*raft.Log, error) {
	var entries []*raft.Log
	last, err := log.LastIndex()
	for index := last; index > 0 && err == nil; index-- {
		entry := &raft.Log{}
		err = log.GetLog(index, entry)
		if errors.Is(err, raft.ErrLogNotFound) && index < last {
			err = nil
			break
		}
		if err == nil && entry.Index != index {
			err = fmt.Errorf("%w at entry %d", errCorrupt, index)
		}
		if err == nil {
			entries = append(entries, entry)
		}
	}
	slices.Reverse(entries)
	return entries, err
}

func checkEntry(key seal.Key, entry *raft.Log) error {
	switch entry.Type {
	case raft.LogCommand:
		// One of a later level may never be committed, and the machine stops at it if it is.
		if _, err := openCommand(key, entry); !errors.Is(err, ErrTooOld) {
			return err
		}
	case raft.LogConfiguration:
		raft.DecodeConfiguration(entry.Data) // panics if it cannot
	case raft.LogNoop, raft.LogBarrier:
	default:
		return fmt.Errorf("%w at entry %d", errCorrupt, entry.Index)
	}
	return nil
}

// openSnapshots fails on a disk that cannot be written.
func openSnapshots(dir string, logger hclog.Logger) (*raft.FileSnapshotStore, error) {
	return raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, logger)
}

// checkSnapshots fails unless the log goes on from the snapshot that Raft will start with.
func checkSnapshots(dir string, snapshots raft.SnapshotStore, key seal.Key, log *raftLog) error {
	folder := filepath.Join(dir, "snapshots")
	list, err := snapshots.List()
	if err != nil {
		return err
	}
	var covered uint64
	for _, meta := range list {
		if err = checkSnapshot(snapshots, meta.ID, key); err == nil {
			covered = meta.Index
			break
		}
	}
	if err != nil {
		return fmt.Errorf("no snapshot in %s can be read: %w", folder, err)
	}
	if first, _ := log.FirstIndex(); first > covered+1 { // memory does not fail
		return fmt.Errorf("entries %d to %d are neither in %s nor in a snapshot in %s", covered+1, first-1, log.path, folder)
	}
	return nil
}

func checkSnapshot(snapshots raft.SnapshotStore, id string, key seal.Key) error {
	_, r, err := snapshots.Open(id)
	if err != nil {
		return err
	}
	defer r.Close()
	sealed, err := io.ReadAll(r)
	if err == nil {
		_, err = OpenState(key, sealed)
	}
	return err
}
