package cluster

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"github.com/spillway-gateway/spillway/cluster/internal/address"
	"github.com/spillway-gateway/spillway/cluster/internal/bus"
	"github.com/spillway-gateway/spillway/cluster/internal/gossip"
	"github.com/spillway-gateway/spillway/cluster/internal/peer"
	"github.com/spillway-gateway/spillway/cluster/internal/store"
)

// Start founds a cluster, joins one, or resumes this node's place in one. It
// returns once there is a catalog. A new node waits for its seeds until ctx
// ends; a node that has state needs nobody.
func (c *Cluster) Start(ctx context.Context) error {
	c.workers.Go(func() { c.rpc.serveAdmission(c.port.Listener(peer.Admission)) })
	advertised, err := c.resolveSelf(ctx)
	if err != nil {
		return err
	}
	var greetings []greeting
	if c.ID() == "" {
		err = c.foundOrJoin(ctx)
	} else {
		greetings = c.greetKnown(ctx)
		err = c.checkCanResume(greetings)
	}
	if err != nil {
		return err
	}
	if err := c.run(ctx, advertised, greetings); err != nil {
		return err
	}
	if err := c.awaitPeers(ctx); err != nil {
		return err
	}
	// Peers that were too slow for the greeting may have answered gossip since.
	if len(greetings) > 0 && !c.reachedOwnCluster(greetings) {
		c.catchUpAtStart(ctx, c.greet(ctx, addresses(c.view.Load().peers(alive))))
	}
	return nil
}

// resolveSelf waits for the advertised name, which an orchestrator may publish
// only after the process has started.
func (c *Cluster) resolveSelf(ctx context.Context) (netip.AddrPort, error) {
	waiting := newWaitLog(c.logger, "waiting for cluster.advertise to resolve")
	for {
		addrs, err := address.Resolve(ctx, c.config.resolver, c.addr)
		if err == nil {
			return addrs[0], nil
		}
		waiting.record(err)
		if !pause(ctx, retryPause) {
			return netip.AddrPort{}, fmt.Errorf("resolve cluster.advertise: %w: %w", err, ctx.Err())
		}
	}
}

// run starts the parts. Gossip is last, since it makes this node an owner.
func (c *Cluster) run(ctx context.Context, advertised netip.AddrPort, greetings []greeting) error {
	state := c.view.Load().state
	key := *c.dataKey.Load()
	self := c.self
	self.Cluster = state.ClusterId
	if err := c.port.Enter(self.Cluster); err != nil {
		return err
	}
	s, err := store.Open(store.Config{
		Dir: c.dir.Store(self.Cluster), Key: key, State: state, Self: self.Node,
		Logger:   c.logger.With("part", "raft"),
		Listener: c.port.Listener(peer.Raft),
		Dial: func(ctx context.Context, node string) (net.Conn, error) {
			return c.dialMember(ctx, peer.Raft, node)
		},
		Applied: func(state *store.State) {
			c.refresh(state)
			c.wakeWatcher()
		},
		LeaderChanged: c.wakeWatcher,
		Failed:        func(err error) { c.fail(c.explain(err)) },
	})
	if err != nil {
		return c.explain(err)
	}
	c.store.Store(s)
	c.workers.Go(func() { c.rpc.serve(c.port.Listener(peer.RPC)) })
	c.catchUpAtStart(ctx, greetings)

	b, err := bus.Start(bus.Config{
		Self: self, Key: key, Logger: c.logger.With("part", "nats"),
		URL: c.config.NATSURL.Reveal(), Credentials: c.config.NATSCredentials,
		Port: c.port, Addr: c.addr,
	})
	if err != nil {
		return err
	}
	c.attachBus(b)

	g, err := gossip.Start(gossip.Config{
		Self: self, Addr: c.addr, Resolved: advertised, Socket: c.sockets.UDP, Port: c.port,
		Secrets: c.keys.shared, Logger: c.logger.With("part", "gossip"), Changed: c.wakeWatcher,
		Condition: c.condition(), Progress: c.catalogIndex, Heard: c.recordPeerVersion,
	})
	if err != nil {
		return fmt.Errorf("start gossip: %w", err)
	}
	c.gossip.Store(g)
	c.chooseGossipKey()

	c.workers.Go(c.watch)
	c.workers.Go(c.manageVoters)
	c.workers.Go(c.reconnect)
	c.workers.Go(c.keepRegistered)
	c.workers.Go(c.fetchWhenBehind)
	c.workers.Go(c.watchCallers)
	c.workers.Go(func() { c.watchForCopies(store.FindMember(state, self.Node).GetAddr()) })
	if c.diskError() != nil {
		c.workers.Go(c.keepSavingIdentity)
	}
	return nil
}
