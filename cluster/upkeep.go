package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/spillway-gateway/spillway/cluster/internal/store"
)

const (
	// upkeepInterval is how often a node looks for changes that nothing announces.
	upkeepInterval = 250 * time.Millisecond
	// reconnectInterval is the pause between attempts to reach absent members.
	reconnectInterval = time.Second
	// logAfter is how long a wait lasts before it is logged. It outlasts an election.
	logAfter = 3 * time.Second
)

// wakeWatcher has watch refresh the view now, rather than at its next tick.
func (c *Cluster) wakeWatcher() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// watch keeps the view current, and the other parts in step with it.
func (c *Cluster) watch() {
	tick := time.NewTicker(upkeepInterval)
	defer tick.Stop()
	last := c.view.Load()
	c.applyView(last, last)
	c.logTrouble(Member{}, last.self)
	c.notePort(len(last.members) > 1)
	for {
		select {
		case <-c.wake:
		case <-tick.C:
		case <-c.ctx.Done():
			return
		}
		if v := c.refresh(nil); v != last {
			c.applyView(last, v)
			last = v
		}
	}
}

// applyView brings gossip, the bus and the connections up to date with a new view, and
// logs what has changed.
func (c *Cluster) applyView(old, v *view) {
	c.chooseGossipKey()
	c.gossip.Load().Announce(c.condition)
	if len(v.members) != len(old.members) {
		c.notePort(len(v.members) > 1)
	}
	if err := c.bus.Load().Link(addresses(v.peers(anyMember))); err != nil {
		c.logger.Error("cannot connect the bus to the other nodes", "error", err)
	}
	for _, m := range v.peers(anyMember) {
		was, _ := old.member(m.ID)
		restarted := was.Address != m.Address || was.Draining && !m.Draining
		switch {
		case m.Alive && (!was.Alive || restarted):
			c.rpc.retry(m.ID)
			c.logger.Info("a node is up", "peer", m.Name, "address", m.Address)
			if store.FindMember(v.state, m.ID).GetExternalBus() != c.externalBus() {
				c.logger.Warn("a node cannot hear this one's broadcasts: set cluster.nats_url on every node or on none", "peer", m.Name)
			}
		case !m.Alive && was.Draining && !was.Trouble.Unready():
			c.logger.Info("a node has stopped", "peer", m.Name)
		case !m.Alive && was.Alive:
			c.deaths.Add(1)
			c.logger.Warn("a node does not answer; its scopes move to the others", "peer", m.Name, "address", m.Address)
		}
	}
	for _, m := range v.members {
		was, _ := old.member(m.ID)
		c.logTrouble(was, m)
	}
	for _, was := range old.members {
		if _, listed := v.member(was.ID); listed {
			continue
		}
		c.rpc.forget(was.ID)
		if slices.ContainsFunc(v.members, func(m Member) bool { return m.Name == was.Name }) {
			c.logger.Warn("a node has returned without its data, and takes the place of its former self", "peer", was.Name)
		} else {
			c.logger.Info("a node is off the roster", "peer", was.Name)
		}
	}
	if leader, ok := v.member(v.leader); ok && v.leader != old.leader && len(v.members) > 1 {
		c.logger.Info("the cluster has a leader", "leader", leader.Name)
	}
}

// chooseGossipKey has gossip encrypt with the secret that most members hold.
// During a rolling change that is the old one, until all have the new.
func (c *Cluster) chooseGossipKey() {
	if len(c.keys.shared) == 1 {
		return
	}
	v := c.view.Load()
	best := 0
	for i, fingerprint := range c.keys.fingerprints {
		live, all := v.peersWithSecret(fingerprint)
		bestLive, bestAll := v.peersWithSecret(c.keys.fingerprints[best])
		if cmp.Or(cmp.Compare(live, bestLive), cmp.Compare(all, bestAll)) > 0 {
			best = i
		}
	}
	if err := c.gossip.Load().UseKey(c.keys.shared[best]); err != nil {
		c.logger.Error("cannot change the gossip key", "error", err)
	}
}

// peersWithSecret counts the other members that hold a secret: the live ones, and all.
func (v *view) peersWithSecret(fingerprint string) (live, all int) {
	for _, r := range v.state.Members {
		if r.Id == v.self.ID || !slices.Contains(r.Secrets, fingerprint) {
			continue
		}
		all++
		if _, missed := v.absent[r.Id]; !missed {
			live++
		}
	}
	return live, all
}

// reconnect keeps calling absent members, for as long as they are on the roster. It
// calls the seeds too, in case the others have all moved.
func (c *Cluster) reconnect() {
	for {
		v := c.view.Load()
		if missing := v.peers(absent); len(missing) > 0 {
			ctx, cancel := context.WithTimeout(c.ctx, greetTimeout)
			addrs := c.resolveAll(ctx, append(addresses(missing), c.config.Seeds...))
			cancel()
			present := append(addresses(v.peers(alive)), c.addr)
			addrs = slices.DeleteFunc(addrs, func(a netip.AddrPort) bool { return slices.Contains(present, a.String()) })
			if err := errors.Join(inParallel(addrs, c.gossip.Load().Join)...); err != nil {
				c.logger.Debug("some nodes are out of reach", "error", err)
			}
		}
		c.triedPeers.Store(true)
		if !pause(c.ctx, reconnectInterval) {
			return
		}
	}
}

// keepRegistered keeps this node's record on the roster true. A node that hears
// from no leader may have been dropped while it was away, so it asks to join.
func (c *Cluster) keepRegistered() {
	leaderless := newWaitLog(c.logger, "there is no leader: requests are served, but the catalog cannot change")
	for {
		v := c.view.Load()
		outdated := !proto.Equal(store.FindMember(v.state, c.self.Node), c.ownRecord(v.state))
		var err error
		switch {
		case v.leader == "":
			leaderless.record(ErrNoQuorum)
			if outdated || leaderless.overdue() {
				err = c.rejoin(v)
			}
		case outdated:
			err = c.explain(c.register(c.ctx))
			leaderless.reset()
		default:
			leaderless.reset()
		}
		if isRefusal(err) {
			c.fail(err)
			return
		}
		select {
		case <-v.replaced:
		case <-time.After(reconnectInterval):
		case <-c.ctx.Done():
			return
		}
	}
}

// rejoin asks one peer, a different one each time, to put this node on the roster.
func (c *Cluster) rejoin(v *view) error {
	known := append(addresses(v.peers(anyMember)), c.config.Seeds...)
	if len(known) == 0 {
		return nil
	}
	greetings := c.greet(c.ctx, []string{known[rand.N(len(known))]})
	if err := c.checkIdentity(greetings); errors.Is(err, errRemoved) {
		return err
	}
	for _, g := range greetings {
		if !g.self && g.hello.GetClusterId() == v.state.ClusterId {
			_, err := c.askToJoin(c.ctx, g.addr)
			return err
		}
	}
	return nil
}

// A waitLog logs a wait that lasts, without repeating itself at each retry.
type waitLog struct {
	logger  *slog.Logger
	message string

	reason        error
	since, logged time.Time
}

func newWaitLog(logger *slog.Logger, message string) *waitLog {
	return &waitLog{logger: logger, message: message}
}

func (w *waitLog) record(reason error) {
	w.reason = reason
	if w.since.IsZero() {
		w.since = time.Now()
	}
	if w.overdue() && time.Since(w.logged) > 30*time.Second {
		w.logger.Warn(w.message, "reason", reason)
		w.logged = time.Now()
	}
}

func (w *waitLog) overdue() bool { return time.Since(w.since) > logAfter }

func (w *waitLog) reset() {
	w.since = time.Time{}
	w.logged = time.Time{}
}
