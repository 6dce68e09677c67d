package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spillway-gateway/spillway/cluster/internal/store"
	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

// Raft keeps the catalog current, but not on a node that cannot write its log,
// or that the leader cannot reach. So every answer to a gossip probe has the
// version of its node's catalog. A node that hears of a newer one fetches the
// state from that peer. If it goes on hearing so, it is behind.

const (
	// fetchAfter is how long Raft has to bring a version that a peer has.
	fetchAfter = 250 * time.Millisecond
	// behindAfter leaves time for two probes within the five seconds that a revocation may take.
	behindAfter = 2 * time.Second
	// A first fetch is brief, so that another peer can be asked before the node is
	// behind. Each that follows has twice as long, in case the catalog is large.
	firstFetchTimeout = 750 * time.Millisecond
	lastFetchTimeout  = 10 * time.Second
	// leaderHintLife outlasts a fetch from a peer that does not answer.
	leaderHintLife = 2 * time.Second
)

// A lag is what a node has heard of catalogs newer than its own.
type lag struct {
	mu    sync.Mutex
	want  uint64    // the version that it should reach; it has no lag once it does
	since time.Time // when it first heard of that
	from  string    // the peer that was last heard to be ahead
	// confirmed means that a peer was still ahead after behindAfter. One report is
	// not enough, since the node may have been cut off just after it.
	confirmed bool
	failure   error // of the first fetch that failed
}

// observe notes the version of a peer's catalog, beside this node's own.
func (l *lag) observe(peer string, theirs, own uint64, now time.Time) {
	if theirs <= own {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.want <= own {
		l.want = theirs
		l.since = now
		l.confirmed = false
		l.failure = nil
	}
	l.from = peer
	if now.Sub(l.since) >= behindAfter {
		l.want = max(l.want, theirs)
		l.confirmed = true
	}
}

// source returns a peer to fetch from, or "" if there is no need.
func (l *lag) source(own uint64, now time.Time) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.want <= own || now.Sub(l.since) < fetchAfter {
		return ""
	}
	return l.from
}

func (l *lag) fetchFailed(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = cmp.Or(l.failure, err)
}

func (l *lag) confirm() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.confirmed = true
}

var errFetchPending = errors.New("a fetch from a peer has yet to end")

// behind reports whether the node knows that it is behind, and why it is. That
// lasts until it has caught up, even if it is cut off meanwhile.
func (l *lag) behind(own uint64) (behind bool, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.confirmed && own < l.want, cmp.Or(l.failure, errFetchPending)
}

func (c *Cluster) catalogIndex() uint64 { return c.view.Load().state.CatalogIndex }

func (c *Cluster) recordPeerVersion(peer string, catalogIndex uint64) {
	c.lag.observe(peer, catalogIndex, c.catalogIndex(), time.Now())
}

// fetchWhenBehind fetches the state whenever Raft does not bring it.
func (c *Cluster) fetchWhenBehind() {
	timeout := firstFetchTimeout
	for pause(c.ctx, upkeepInterval) {
		v := c.view.Load()
		if peer := c.lag.source(v.state.CatalogIndex, time.Now()); peer != "" {
			err := c.fetch(c.ctx, peer, timeout)
			c.lag.fetchFailed(err)
			if err != nil {
				timeout = min(2*timeout, lastFetchTimeout)
			}
			continue
		}
		timeout = firstFetchTimeout
		// Without Raft there is no point in waiting to hear.
		withoutRaft := v.leader == "" || v.self.Trouble.Kind == troubleDisk
		peers := v.peers(alive)
		if withoutRaft && len(peers) > 0 {
			_ = c.fetch(c.ctx, peers[rand.N(len(peers))].ID, behindAfter/2) // if that peer was ahead, gossip will say so
		}
	}
}

// catchUpAtStart gets what a resuming node has missed, before it serves. If it
// cannot, the node is behind from the start.
func (c *Cluster) catchUpAtStart(ctx context.Context, greetings []greeting) {
	ctx, cancel := context.WithTimeout(ctx, peerWaitTimeout)
	defer cancel()
	for _, g := range greetings {
		if g.hello.GetClusterId() != c.ID() || g.hello.CatalogIndex <= c.catalogIndex() {
			continue
		}
		if err := c.fetch(ctx, g.hello.NodeId, peerWaitTimeout); err != nil {
			c.recordPeerVersion(g.hello.NodeId, g.hello.CatalogIndex)
			c.lag.fetchFailed(err)
			c.lag.confirm()
		}
	}
}

// fetch applies a peer's state, if that is later than this node's.
func (c *Cluster) fetch(ctx context.Context, peer string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := c.Dial(peer)
	if err != nil {
		return err
	}
	resp, err := clusterpb.NewReplicaClient(conn).Fetch(ctx, &clusterpb.FetchRequest{Index: c.view.Load().state.Index})
	if err != nil {
		return fmt.Errorf("fetch from a peer: %s", status.Convert(err).Message())
	}
	if resp.Leader != "" && resp.Leader != c.self.Node {
		c.leaderHint.Store(&leaderHint{id: resp.Leader, heard: time.Now()})
	}
	if len(resp.State) == 0 {
		return nil
	}
	return c.store.Load().Import(resp.State)
}

// A leaderHint is whom a peer named as the leader, in its answer to a fetch.
type leaderHint struct {
	id    string
	heard time.Time
}

// hintedLeader returns whom peers have lately named as the leader, or "". It is for
// a node that cannot write to its disk, where Raft cannot start. Such a node can
// still pass edits on.
func (c *Cluster) hintedLeader() string {
	hint := c.leaderHint.Load()
	if hint == nil || time.Since(hint.heard) > leaderHintLife || c.diskError() == nil {
		return ""
	}
	return hint.id
}

type replicaServer struct {
	clusterpb.UnimplementedReplicaServer
	c *Cluster
}

func (s replicaServer) Fetch(_ context.Context, req *clusterpb.FetchRequest) (*clusterpb.FetchResponse, error) {
	resp := &clusterpb.FetchResponse{Leader: s.c.store.Load().Leader()}
	state := s.c.view.Load().state
	if state.Index <= req.Index {
		return resp, nil
	}
	sealed, err := store.SealState(*s.c.dataKey.Load(), state)
	if err != nil {
		return nil, status.Error(codes.Internal, err.Error())
	}
	resp.State = sealed
	return resp, nil
}
