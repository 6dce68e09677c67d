package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/cluster/internal/address"
	"github.com/spillway-gateway/spillway/cluster/internal/datadir"
	"github.com/spillway-gateway/spillway/cluster/internal/seal"
	"github.com/spillway-gateway/spillway/cluster/internal/store"
	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

// An Invitation is what a new node needs in order to join.
type Invitation struct {
	Seeds  []string
	Secret catalog.Secret
	// Local means that the seeds can be reached only from this machine.
	Local bool
	// ExternalNATS means that the new node also needs this one's NATSURL.
	ExternalNATS bool
}

// Invite returns an invitation to this cluster, with a few running nodes as seeds.
func (c *Cluster) Invite() Invitation {
	seeds := append([]string{c.addr}, addresses(c.view.Load().peers(serving))...)
	return Invitation{Seeds: seeds[:min(len(seeds), 3)], Secret: c.keys.current, Local: address.IsLoopback(c.addr), ExternalNATS: c.externalBus()}
}

const backupMagic = "spillway backup\n"

// Backup returns this node's copy of the catalog, sealed so that only the
// cluster secret opens it. It needs no quorum. It has the level that the catalog
// needs now, so it is the way back to an earlier release.
func (c *Cluster) Backup() ([]byte, error) {
	key := *c.dataKey.Load()
	state := *c.view.Load().state
	state.State = proto.CloneOf(state.State)
	state.Level = store.NeedOf(state.Catalog.Entries()).Level
	sealed, err := store.SealState(key, &state)
	if err != nil {
		return nil, err
	}
	return proto.MarshalOptions{}.MarshalAppend([]byte(backupMagic), &clusterpb.Backup{
		Format: datadir.Format, DataKey: c.keys.shared[0].Wrap(key), State: sealed,
	})
}

// PlanRestore returns the edit that would make the catalog that of a backup,
// which may be of another cluster. The admin token stays as it is. The secret,
// if not zero, is tried after this node's own. If neither fits, the error wraps
// [ErrWrongSecret].
func (c *Cluster) PlanRestore(backup []byte, secret catalog.Secret) (catalog.Edit, error) {
	state, err := c.openBackup(backup, secret)
	if err != nil {
		return catalog.Edit{}, err
	}
	current, saved := c.view.Load().state.Catalog, state.Catalog
	edit := catalog.Edit{Expect: map[catalog.Ref]uint64{}}
	for _, e := range saved.Entries() {
		now, _ := current.Entry(e.Ref)
		differs := now.Value != e.Value || now.Origin != e.Origin
		if differs && restorable(e.Kind) {
			edit.Put = append(edit.Put, e)
			edit.Expect[e.Ref] = now.Version
		}
	}
	for _, e := range current.Entries() {
		if _, kept := saved.Entry(e.Ref); restorable(e.Kind) && !kept {
			edit.Delete = append(edit.Delete, e.Ref)
			edit.Expect[e.Ref] = e.Version
		}
	}
	return edit, nil
}

// restorable leaves alone the admin token, and what is true only of the present:
// the sign-ins that are under way, and which keys have failed their test.
func restorable(kind catalog.Kind) bool {
	return kind != catalog.KindAdmin && kind != catalog.KindApproval && kind != catalog.KindFailedTest
}

func (c *Cluster) openBackup(file []byte, secret catalog.Secret) (*store.State, error) {
	encoded, ok := bytes.CutPrefix(file, []byte(backupMagic))
	if !ok {
		return nil, fmt.Errorf("%w: the file was not written by `spillway cluster backup`", errBadBackup)
	}
	damaged := fmt.Errorf("%w: the file is damaged or cut short", errBadBackup)
	var backup clusterpb.Backup
	if proto.Unmarshal(encoded, &backup) != nil {
		return nil, damaged
	}
	if backup.Format > datadir.Format {
		return nil, fmt.Errorf("the backup was %w (format %d; this one reads up to %d): upgrade first", errNewerFormat, backup.Format, datadir.Format)
	}
	if len(backup.State) == 0 {
		return nil, damaged
	}
	key, err := seal.Unwrap(append(slices.Clone(c.keys.stored), seal.FromSecret(secret.Reveal())), backup.DataKey)
	if err != nil {
		return nil, fmt.Errorf("%w the one that sealed this backup: give the secret that its cluster had then", ErrWrongSecret)
	}
	state, err := store.OpenState(key, backup.State)
	if err != nil && !errors.Is(err, ErrTooOld) {
		return nil, damaged
	}
	return state, err
}

// A Recovery describes the cluster that [Recover] makes.
type Recovery struct {
	Name string // of its one node
	// Version is that of its catalog. The survivor with the highest has lost least.
	Version uint64
	Entries int
	// Dropped names the former members.
	Dropped []string
}

// Recover turns the data directory of a stopped node into a new cluster of one,
// with the latest catalog that the node has. It is the way out when a majority
// of the voters is gone for good. The former members are refused until they
// start afresh, so they cannot undo it. If commit is false it only reports.
func Recover(config Config, commit bool) (_ Recovery, err error) {
	noState := fmt.Errorf("%s holds no cluster to recover; name the node's own data_dir", config.DataDir)
	if _, err := os.Stat(datadir.Path(config.DataDir)); err != nil {
		return Recovery{}, noState
	}
	dir, err := datadir.Open(config.DataDir)
	if err != nil {
		return Recovery{}, err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	id := &dir.Identity
	if id.ClusterID == "" {
		return Recovery{}, noState
	}
	keys, err := loadKeyring(config, true)
	if err != nil {
		return Recovery{}, err
	}
	key, err := keys.unlock(config.DataDir, *id)
	if err != nil {
		return Recovery{}, err
	}
	state, err := store.Salvage(dir.Store(id.ClusterID), key)
	if err != nil {
		return Recovery{}, err
	}

	self := &clusterpb.Member{Id: id.NodeID, Name: hostName(), Level: store.Level}
	report := Recovery{Version: state.CatalogIndex, Entries: len(state.Catalog.Entries())}
	for _, m := range state.Members {
		if m.Id == id.NodeID {
			self = m
		} else {
			report.Dropped = append(report.Dropped, m.Name)
		}
	}
	report.Name = self.Name
	if !commit {
		return report, nil
	}
	state.Barred = append(slices.DeleteFunc(state.Barred, func(barred string) bool { return barred == self.Id }), state.ClusterId)
	state.ClusterId = datadir.NewID()
	state.Members = []*clusterpb.Member{self}
	if err := store.Found(dir.Store(state.ClusterId), key, state); err != nil {
		return Recovery{}, err
	}
	id.ClusterID = state.ClusterId // the old store stays beside the new
	return report, dir.Save()
}
