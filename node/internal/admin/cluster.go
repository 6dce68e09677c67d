package admin

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway-gateway/spillway/cluster"
	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/edit"
)

// An Invitation is what a new node needs in order to join.
type Invitation struct {
	Seeds []string `json:"seeds"`
	// Secret is the cluster secret, in the clear.
	Secret string `json:"secret"`
	// Local means that the seeds can be reached only from their own machine.
	Local bool `json:"local"`
	// ExternalNATS means that the new node also needs cluster.nats_url.
	ExternalNATS bool `json:"external_nats"`
}

func (a *API) invite(w http.ResponseWriter, _ *http.Request) error {
	i := a.Cluster.Invite()
	return writeJSON(w, http.StatusOK, Invitation{i.Seeds, i.Secret.Reveal(), i.Local, i.ExternalNATS})
}

// Removed names a node that is off the roster.
type Removed struct {
	Node string `json:"removed"`
}

func (a *API) removeNode(w http.ResponseWriter, r *http.Request) error {
	node := r.PathValue("node")
	switch err := a.Cluster.Remove(r.Context(), node); {
	case errors.Is(err, cluster.ErrNoSuchNode):
		return errorf(http.StatusNotFound, "%.1000v", err)
	case errors.Is(err, cluster.ErrNodeRunning):
		return errorf(http.StatusConflict, "%v", err)
	case err != nil:
		return err
	}
	return writeJSON(w, http.StatusOK, Removed{node})
}

func (a *API) backup(w http.ResponseWriter, _ *http.Request) error {
	backup, err := a.Cluster.Backup()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(backup))) // so that a cut download shows
	_, _ = w.Write(backup)                                      // fails only if the client has gone
	return nil
}

// BackupSecretHeader gives a restore the secret of the backup's cluster, if
// this cluster has another.
const BackupSecretHeader = "X-Spillway-Backup-Secret"

const maxBackup = 32 << 20

// Restored says how a backup differs from the catalog that it replaced, or
// would replace. Each entry is named by its kind and name.
type Restored struct {
	Added   []string `json:"added"`
	Changed []string `json:"changed"`
	Removed []string `json:"removed"`
}

// restore takes a backup as its body. Unless the query has force=true, it
// refuses to lose anything that an operator wrote.
func (a *API) restore(w http.ResponseWriter, r *http.Request) error {
	force, err := switchOf(r, "force")
	if err != nil {
		return err
	}
	dryRun, err := switchOf(r, "dry_run")
	if err != nil {
		return err
	}
	backup, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBackup))
	if err != nil {
		return errorf(http.StatusBadRequest, "the body must be a backup of up to %d bytes: %v", maxBackup, err)
	}
	secret := catalog.NewSecret(strings.TrimSpace(r.Header.Get(BackupSecretHeader)))
	var reply Restored
	var tag string
	err = a.tryOrCommit(r, "restore", dryRun, func(d *edit.Draft) error {
		restoring, err := a.Cluster.PlanRestore(backup, secret)
		if errors.Is(err, cluster.ErrWrongSecret) {
			return errorf(http.StatusForbidden, "%v, with --secret-file or the header %s", err, BackupSecretHeader)
		} else if err != nil {
			return errorf(http.StatusBadRequest, "%v", err)
		}
		tag = restoreTag(restoring)
		if err := precondition(r, "what the backup replaces", tag); err != nil {
			return err
		}
		d.Include(restoring)
		var lost []string
		reply, lost = compareRestore(d.Catalog, restoring)
		if len(lost) > 0 && !force && !dryRun {
			return errorf(http.StatusConflict, "the backup would change or remove %.500s; see all of it with --dry-run, or go ahead with --force", strings.Join(lost, ", "))
		}
		return nil
	})
	if err != nil {
		return err
	}
	w.Header().Set("ETag", tag)
	return writeJSON(w, http.StatusOK, reply)
}

// restoreTag stands for the entries that a restore would touch, as they are now.
func restoreTag(restoring catalog.Edit) string {
	var touched []catalog.Entry
	for _, ref := range slices.SortedFunc(maps.Keys(restoring.Expect), catalog.Ref.Compare) {
		touched = append(touched, catalog.Entry{Ref: ref, Version: restoring.Expect[ref]})
	}
	return etag(touched)
}

// compareRestore also returns the operators' entries that the edit would lose.
func compareRestore(c *catalog.Catalog, restoring catalog.Edit) (r Restored, lost []string) {
	replace := func(list *[]string, old catalog.Entry) {
		*list = append(*list, old.String())
		if old.Origin != catalog.OriginGateway {
			lost = append(lost, old.String())
		}
	}
	for _, e := range restoring.Put {
		if old, exists := c.Entry(e.Ref); !exists {
			r.Added = append(r.Added, e.String())
		} else if old.Value != e.Value {
			replace(&r.Changed, old)
		}
	}
	for _, ref := range restoring.Delete {
		if old, exists := c.Entry(ref); exists {
			replace(&r.Removed, old)
		}
	}
	return r, lost
}

func switchOf(r *http.Request, name string) (bool, error) {
	text := r.URL.Query().Get(name)
	on, err := strconv.ParseBool(text)
	if text != "" && err != nil {
		return false, errorf(http.StatusBadRequest, "%s is %.40q; use true or false", name, text)
	}
	return on, nil
}
