package cluster

import (
	"fmt"
	"slices"
	"sync"
)

// A Trouble is what is wrong with a running node. It is zero if nothing is.
// Each node judges itself, and tells the others by gossip.
type Trouble struct {
	// Kind is one of these, the gravest first:
	//
	//	duplicate  it runs beside its copy, or as a second cluster beside its own
	//	wedged     its requests are stuck
	//	behind     it hears of a newer catalog, and cannot get it
	//	disk       it cannot write to its data directory
	Kind string
	// Detail says what happened and what to do, in sentences.
	Detail string
}

const (
	troubleDuplicate = "duplicate"
	troubleWedged    = "wedged"
	troubleBehind    = "behind"
	troubleDisk      = "disk"
)

// Unready reports whether the node must take no requests. It owns no scopes then.
func (t Trouble) Unready() bool { return t.Kind != "" && t.Kind != troubleDisk }

// Outdated reports whether the node's catalog is known not to be the fleet's, so
// that a key or token in it may have been revoked.
func (t Trouble) Outdated() bool { return t.Kind == troubleDuplicate || t.Kind == troubleBehind }

// findings are what the parts of a node have found wrong with it.
type findings struct {
	mu                sync.Mutex
	duplicate, wedged string // the details, or ""
	unsavedIdentity   error
	notices           []string
}

// SetWedged says why this node's requests are stuck, or with "" that they are not.
func (c *Cluster) SetWedged(detail string) { c.setFinding(&c.findings.wedged, detail) }

func (c *Cluster) setDuplicate(detail string) { c.setFinding(&c.findings.duplicate, detail) }

// setFinding sets a field of c.findings, and has the other nodes told.
func (c *Cluster) setFinding(finding *string, detail string) {
	c.findings.mu.Lock()
	*finding = detail
	c.findings.mu.Unlock()
	c.refresh(nil)
	c.wakeWatcher()
}

// Notices tell an operator of what this node has lost or met since it started.
func (c *Cluster) Notices() []string {
	c.findings.mu.Lock()
	defer c.findings.mu.Unlock()
	return slices.Clone(c.findings.notices)
}

// notify logs a notice and keeps it, unless it has been given before.
func (c *Cluster) notify(notice string) {
	c.findings.mu.Lock()
	known := slices.Contains(c.findings.notices, notice)
	if !known {
		c.findings.notices = append(c.findings.notices, notice)
	}
	c.findings.mu.Unlock()
	if !known {
		c.logger.Warn(notice)
	}
}

// diskError returns why the data directory lacks what this node holds in memory, or nil.
func (c *Cluster) diskError() error {
	if s := c.store.Load(); s != nil {
		if err := s.DiskError(); err != nil {
			return err
		}
	}
	c.findings.mu.Lock()
	defer c.findings.mu.Unlock()
	return c.findings.unsavedIdentity
}

// ownTrouble returns the gravest trouble of this node, which has the given catalog.
func (c *Cluster) ownTrouble(catalogIndex uint64) Trouble {
	c.findings.mu.Lock()
	duplicate := c.findings.duplicate
	wedged := c.findings.wedged
	c.findings.mu.Unlock()
	behind, cause := c.lag.behind(catalogIndex)
	diskErr := c.diskError()
	switch {
	case duplicate != "":
		return Trouble{troubleDuplicate, duplicate}
	case wedged != "":
		return Trouble{troubleWedged, wedged}
	case behind:
		return Trouble{troubleBehind, fmt.Sprintf("It hears that the catalog is past its version %d, and cannot get the rest. Check the peer port both ways. The cause: %v.", catalogIndex, cause)}
	case diskErr != nil:
		return Trouble{troubleDisk, fmt.Sprintf("It cannot write to its data directory. It serves on, but may not vote, and a restart without its peers may bring back an older catalog. Free some space, or mend the disk. The cause: %v.", diskErr)}
	default:
		return Trouble{}
	}
}

// logTrouble tells of a change in the kind of a member's trouble.
func (c *Cluster) logTrouble(was, m Member) {
	switch {
	case m.Trouble.Kind == was.Trouble.Kind || !m.Alive:
	case m.Trouble.Kind == "":
		c.logger.Info("a node is well again", "peer", m.Name)
	case m.Trouble.Unready():
		c.logger.Error("a node is not ready", "peer", m.Name, "trouble", m.Trouble.Kind, "detail", m.Trouble.Detail)
	default:
		c.logger.Warn("a node is in trouble", "peer", m.Name, "trouble", m.Trouble.Kind, "detail", m.Trouble.Detail)
	}
}

// saveIdentity writes node.json, and notes if it cannot.
func (c *Cluster) saveIdentity() error {
	err := c.dir.Save()
	c.findings.mu.Lock()
	defer c.findings.mu.Unlock()
	c.findings.unsavedIdentity = err
	return err
}

// keepSavingIdentity returns once node.json has been written.
func (c *Cluster) keepSavingIdentity() {
	for pause(c.ctx, reconnectInterval) {
		if c.saveIdentity() == nil {
			return
		}
	}
}
