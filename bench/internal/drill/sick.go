package drill

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/bench/internal/fleet"
)

// This file holds the drills in which a node's disk is full, lost or copied.

// revocationLimit is how long a ready node may go on taking a revoked key.
const revocationLimit = 5 * time.Second

// issueKey makes a client, and returns its key once every running node takes it.
func (r *rig) issueKey(n *fleet.Node, client string) (key string, err error) {
	var issued struct{ Key string }
	if err := n.Admin(r.ctx, http.MethodPut, "clients/"+client, struct{}{}, &issued); err != nil {
		return "", err
	}
	return issued.Key, r.patiently(r.keyGets(issued.Key, http.StatusOK))
}

// keyGets returns a wait until every running node answers a client key with that status.
func (r *rig) keyGets(key string, want int) func(context.Context) error {
	return func(ctx context.Context) error {
		return fleet.Await(ctx, func() error {
			for _, n := range r.fleet.Running() {
				if got, err := n.TryKey(ctx, key); got != want {
					return errors.Join(fmt.Errorf("node %s answers the key with %d, not %d", n.Name, got, want), err)
				}
			}
			return nil
		})
	}
}

// checkRevocation issues a key through n and revokes it, and returns it.
func (r *rig) checkRevocation(n *fleet.Node, client string) (key string, err error) {
	if key, err = r.issueKey(n, client); err != nil {
		return "", err
	}
	if err := n.Admin(r.ctx, http.MethodPost, "clients/"+client+"/revoke", nil, nil); err != nil {
		return "", err
	}
	_, err = r.within(time.Now(), revocationLimit, "every node refuses a revoked key", r.keyGets(key, http.StatusUnauthorized))
	return key, err
}

// checkRefusesAtOnce checks the first answer of a node that has just become ready.
func (r *rig) checkRefusesAtOnce(n *fleet.Node, revoked string) {
	status, _ := n.TryKey(r.ctx, revoked) // 0 if there is no answer
	r.check(status == http.StatusUnauthorized, "as soon as it is ready, node %s answers the revoked key with %d", n.Name, status)
}

func fullDisk(r *rig) error {
	full, err := r.leader()
	if err != nil {
		return err
	}
	other := r.fleet.Node(0)
	if other == full {
		other = r.fleet.Node(1)
	}
	key, err := r.issueKey(other, "leaver")
	if err != nil {
		return err
	}
	if err := full.FillDisk(); err != nil {
		return err
	}
	r.say("the disk of the leader, %s, is full", full.Name)
	revoke := func(ctx context.Context) error {
		return fleet.Await(ctx, func() error { return other.Admin(ctx, http.MethodPost, "clients/leaver/revoke", nil, nil) })
	}
	if err := r.recovers(time.Now(), lossLimit, "a new leader takes a revocation", revoke); err != nil {
		return err
	}
	revoked := time.Now()
	if _, err := r.within(revoked, revocationLimit, "every node refuses the key", r.keyGets(key, http.StatusUnauthorized)); err != nil {
		return err
	}
	troubleIs := func(kind string) func(context.Context) error {
		return func(ctx context.Context) error { return r.fleet.AwaitTrouble(ctx, full, kind) }
	}
	if _, err := r.within(revoked, revocationLimit, "every node names the disk", troubleIs("disk")); err != nil {
		return err
	}

	if _, err := r.within(r.kill(full), 5*time.Second, "restarted on the full disk, it is ready", full.Start); err != nil {
		return err
	}
	r.checkRefusesAtOnce(full, key)
	if err := r.patiently(r.allServe); err != nil {
		return err
	}
	if _, err := r.checkRevocation(full, "visitor"); err != nil {
		return fmt.Errorf("edit through the node with the full disk: %w", err)
	}
	if err := full.FreeDisk(); err != nil {
		return err
	}
	if _, err := r.within(time.Now(), healLimit, "with room again, it is well", troubleIs("")); err != nil {
		return err
	}
	return r.patiently(r.whole)
}

func wipedNode(r *rig) error {
	founder := r.fleet.Node(0)
	before, err := founder.Status(r.ctx)
	if err != nil {
		return err
	}
	key, err := r.checkRevocation(founder, "leaver")
	if err != nil {
		return err
	}
	r.kill(founder)
	if err := founder.Wipe(); err != nil {
		return err
	}
	founder.Env = append(founder.Env, "SPILLWAY_CLUSTER_SEEDS="+founder.PeerAddress) // as if the cluster had grown from it
	r.say("node %s starts with an empty disk, and no seed but itself", founder.Name)
	if err := r.recovers(time.Now(), healLimit, "it is ready", founder.Start); err != nil {
		return err
	}
	r.checkRefusesAtOnce(founder, key)
	after, err := founder.Status(r.ctx)
	if err != nil {
		return err
	}
	r.check(after.Cluster == before.Cluster && len(after.Nodes) == len(before.Nodes), "it is in cluster %s of %d nodes (%s of %d before)",
		after.Cluster, len(after.Nodes), before.Cluster, len(before.Nodes))
	r.check(strings.Contains(r.fleet.Logs(), "its former self"), "the loss is in the logs")
	return r.revive()
}

func clonedNode(r *rig) error {
	original := r.fleet.Node(1)
	if err := r.patiently(original.Stop); err != nil {
		return err
	}
	clone, err := r.fleet.Clone(original)
	if err != nil {
		return err
	}
	r.say("node %s is stopped, and a copy of its disk starts as %s", original.Name, clone.Name)
	if err := r.patiently(clone.Start); err != nil {
		return err
	}
	if err := r.patiently(r.whole); err != nil {
		return err
	}
	err = r.recovers(time.Now(), 5*time.Second, "the original, started second, has stopped", func(ctx context.Context) error {
		_ = original.Start(ctx) // It may stop before it is ready, or just after.
		return fleet.Await(ctx, func() error {
			if original.PID() != 0 || !strings.Contains(original.Log(), "this data directory is a copy") {
				return errors.New("it runs, or has not said why it stopped")
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	r.fleet.Discard(original)
	if _, err := r.checkRevocation(r.fleet.Node(0), "leaver"); err != nil {
		return err
	}
	return r.patiently(r.allServe)
}
