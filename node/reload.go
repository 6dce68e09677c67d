package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/spillway-gateway/spillway/cluster"
	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/config"
	"github.com/spillway-gateway/spillway/node/internal/edit"
	"github.com/spillway-gateway/spillway/node/internal/local"
)

const (
	// recordFile holds the node's [edit.Record].
	recordFile = "config-seen.json"
	// applyRetry is the pause before a change that met no quorum is tried again.
	applyRetry = 2 * time.Second
)

// source returns the catalog entries that the operator has given this node:
// those in its file, or with no file, those that variables describe.
func (n *node) source(file *config.File) (s edit.Source, notices []string) {
	if file.Path != "" {
		return edit.Source{Origin: catalog.OriginFile, Document: file.Document}, file.Doubts()
	}
	s.Origin = catalog.OriginEnvironment
	s.Document, notices = config.FromEnvironment(n.Getenv, n.isGateway)
	return s, notices
}

// isGateway reports whether a URL leads to this node or another of its cluster.
func (n *node) isGateway(u *url.URL) bool {
	own, _ := url.Parse(n.server.url)
	host, _, _ := net.SplitHostPort(n.settings.Listen)
	ip := net.ParseIP(u.Hostname())
	everywhere := host == "" || net.ParseIP(host).IsUnspecified()
	byName := u.Hostname() == "localhost" || u.Hostname() == host
	byAddress := ip.IsUnspecified() || everywhere && ip.IsLoopback()
	if u.Port() == own.Port() && (byName || byAddress) {
		return true
	}
	return u.Host == own.Host || slices.ContainsFunc(n.cluster.Members(), func(m cluster.Member) bool {
		peer, err := url.Parse(m.APIURL)
		return err == nil && peer.Host == u.Host
	})
}

// applyAtStart applies what has changed in the configuration since the last run.
// It returns the file if that has to wait for a quorum. A change that the cluster
// refuses does not keep the node from serving the catalog that it has.
func (n *node) applyAtStart(ctx context.Context, file *config.File) (pending *config.File) {
	_, err := os.Stat(n.path(recordFile))
	if !n.founded && !errors.Is(err, fs.ErrNotExist) {
		return n.try(ctx, file)
	}
	// A founder has applied its file, and a joiner's must roll nothing back.
	source, _ := n.source(file)
	source.HashKey = n.cluster.HashKey()
	if d := edit.NewDraft(n.cluster.Catalog()); d.Reload(source, edit.Record{}) != nil || !d.Edit().IsEmpty() {
		n.log.Warn("this node's configuration differs from the catalog of the cluster that it joined, which stays as it is; `spillway apply FILE` applies a file")
	}
	n.keepRecord(source.Record(edit.Record{}))
	return nil
}

// followConfig reloads the configuration on request, until ctx ends.
func (n *node) followConfig(ctx context.Context, pending *config.File) {
	for {
		var retry <-chan time.Time
		if pending != nil {
			retry = time.After(applyRetry)
		}
		select {
		case <-ctx.Done():
			return
		case <-retry:
			pending = n.try(ctx, pending)
		case <-n.Reload:
			file, err := config.Load(n.ConfigFile, n.Getenv, n.Flags)
			if err != nil {
				n.refuse(err)
				continue
			}
			if !reflect.DeepEqual(file.Settings, n.settings) {
				n.log.Warn("node settings have changed, and take effect at the next start")
			}
			pending = n.try(ctx, file)
		}
	}
}

// try applies a file, and returns it if it is worth trying again.
func (n *node) try(ctx context.Context, file *config.File) (pending *config.File) {
	switch err := n.apply(ctx, file); {
	case err == nil:
		n.configErrors.own.Store(nil)
	case errors.Is(err, catalog.ErrConflict), ctx.Err() != nil:
		return file
	case errors.Is(err, cluster.ErrNoQuorum):
		if last := n.configErrors.own.Swap(&err); last == nil || !errors.Is(*last, cluster.ErrNoQuorum) {
			n.log.Warn("the changed configuration will be applied when the cluster has a quorum")
		}
		return file
	case errors.Is(err, cluster.ErrTooOld):
		if last := n.configErrors.own.Swap(&err); last == nil || !errors.Is(*last, cluster.ErrTooOld) {
			n.log.Warn("the changed configuration will be applied when every node is upgraded", "reason", err)
		}
		return file
	default:
		n.refuse(file.Explain(err))
	}
	return nil
}

func (n *node) refuse(err error) {
	n.configErrors.own.Store(&err)
	n.log.Error("configuration rejected; the running one stays", "error", err)
}

func (n *node) apply(ctx context.Context, file *config.File) error {
	last, err := n.lastRecord()
	if err != nil {
		return fmt.Errorf("cannot tell what has changed (%w); remove %s and restart, then use `spillway apply`", err, n.path(recordFile))
	}
	source, _ := n.source(file)
	source.HashKey = n.cluster.HashKey()
	next := source.Record(last)
	if !slices.Equal(last.Entries, next.Entries) { // otherwise no quorum is needed
		editor := edit.Editor{Cluster: n.cluster, Log: n.log}
		if _, err := editor.Commit(ctx, string(source.Origin), func(d *edit.Draft) error { return d.Reload(source, last) }); err != nil {
			return err
		}
		n.log.Info("configuration applied")
	} else if n.unsavedRecord == nil {
		return nil
	}
	n.keepRecord(next)
	return nil
}

func (n *node) lastRecord() (edit.Record, error) {
	if n.unsavedRecord != nil {
		return *n.unsavedRecord, nil
	}
	var r edit.Record
	data, err := os.ReadFile(n.path(recordFile))
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	return r, err
}

// keepRecord writes the record, or if the disk will not take it, holds it until
// the next reload.
func (n *node) keepRecord(r edit.Record) {
	n.unsavedRecord = nil
	data, err := json.Marshal(r)
	if err == nil {
		err = local.WriteFile(n.path(recordFile), data)
	}
	if err != nil {
		n.unsavedRecord = &r
		n.log.Warn("cannot note what this node has seen of its configuration; mend the disk and send SIGHUP, or a restart may apply the last change again", "error", err)
	}
}
