package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"github.com/spillway-gateway/spillway/cluster/internal/datadir"
	"github.com/spillway-gateway/spillway/cluster/internal/seal"
	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

const (
	// journalFile holds the commands that were applied after the state file was
	// written. Each record is a header and then the command as Raft's log has it.
	// The header has the command's log index in 8 bytes, its length in 4, and the
	// CRC-32 of those in 4, all big-endian. A release that does not know the file
	// gets the commands from Raft.
	journalFile  = "journal"
	recordHeader = 16
	// minJournal is the size to which a journal may grow beside a small state.
	minJournal = 64 << 10
	// maxStateAge bounds how far the state file trails the journal. After a crash,
	// a release that reads only that file serves it until there is a leader.
	maxStateAge = time.Minute
)

// A journal keeps the applied state on disk at a cost for each command that does
// not grow with the state. It appends commands until they outweigh the state
// file, or that is overdue, and only then writes it again.
type journal struct {
	dir string
	key seal.Key
	// room is how many more bytes may be appended. It is zero unless the files
	// are known to be whole and current, as they are not at start or after a
	// failed write.
	room int
	// behind is set while the state file alone is not the latest state.
	behind bool
	// compacted is when the state file was last written.
	compacted time.Time
}

// overdue reports whether the state file should be written, however small the journal is.
func (j *journal) overdue(now time.Time) bool {
	return j.behind && now.Sub(j.compacted) >= maxStateAge
}

// save stores a state, which follows from the last one by commands. With none,
// as after a snapshot, it stores the whole state.
func (j *journal) save(state *State, commands []*raft.Log) error {
	var records []byte
	for _, c := range commands {
		records = append(records, headerOf(c.Index, uint32(len(c.Data)))...)
		records = append(records, c.Data...)
	}
	j.behind = true
	if len(commands) == 0 || len(records) > j.room {
		return j.compact(state)
	}
	if err := j.append(records); err != nil {
		return j.compact(state)
	}
	j.room -= len(records)
	return nil
}

// headerOf has a checksum since the command's seal does not cover its index. A
// state with too high an index would pass over every later command.
func headerOf(index uint64, size uint32) []byte {
	header := binary.BigEndian.AppendUint64(nil, index)
	header = binary.BigEndian.AppendUint32(header, size)
	return binary.BigEndian.AppendUint32(header, crc32.ChecksumIEEE(header))
}

func (j *journal) append(records []byte) error {
	f, err := os.OpenFile(filepath.Join(j.dir, journalFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(records)
	return errors.Join(err, f.Sync(), f.Close())
}

// compact writes the whole state, and empties the journal. A crash between the
// two leaves records that the state has already, and those are passed over.
func (j *journal) compact(state *State) error {
	j.room = 0
	sealed, err := SealState(j.key, state)
	if err != nil {
		return err
	}
	if err := datadir.WriteFile(filepath.Join(j.dir, stateFile), sealed); err != nil {
		return err
	}
	j.behind = false
	j.compacted = time.Now()
	if err := datadir.WriteFile(filepath.Join(j.dir, journalFile), nil); err != nil {
		return err
	}
	j.room = max(minJournal, len(sealed))
	return nil
}

// replayJournal returns the state that the journal in dir leads to. With an
// error, that is the state before the damage. A last record that is cut short or
// unreadable is what a crash leaves, and was never visible.
func replayJournal(dir string, key seal.Key, state *State) (*State, error) {
	path := filepath.Join(dir, journalFile)
	rest, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	}
	if err != nil {
		return state, err
	}
	for len(rest) >= recordHeader {
		index, command, after, err := readRecord(key, rest)
		rest = after
		switch {
		case err == nil:
			state = Apply(state, index, command)
		case errors.Is(err, ErrTooOld) || len(bytes.TrimRight(rest, "\x00")) > 0: // a crash may leave zeros
			return state, fmt.Errorf("%s: %w", path, err)
		default:
			return state, nil
		}
	}
	return state, nil
}

// readRecord reads the first record. With an error, rest is what follows the part at fault.
func readRecord(key seal.Key, records []byte) (index uint64, command *clusterpb.Command, rest []byte, err error) {
	header, rest := records[:recordHeader], records[recordHeader:]
	index = binary.BigEndian.Uint64(header)
	size := binary.BigEndian.Uint32(header[8:])
	switch {
	case !bytes.Equal(header, headerOf(index, size)):
		return 0, nil, rest, errCorrupt
	case uint64(size) > uint64(len(rest)):
		return 0, nil, nil, errCorrupt
	}
	command, err = openCommand(key, &raft.Log{Index: index, Data: rest[:size]})
	return index, command, rest[size:], err
}
