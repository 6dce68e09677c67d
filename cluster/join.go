package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/cluster/internal/datadir"
	"github.com/spillway-gateway/spillway/cluster/internal/seal"
	"github.com/spillway-gateway/spillway/cluster/internal/store"
	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

const (
	retryPause = 200 * time.Millisecond
	// peerWaitTimeout bounds how long a starting node looks for its peers before
	// it serves without them.
	peerWaitTimeout = 1500 * time.Millisecond
)

// foundOrJoin brings a node that has no state into a cluster.
func (c *Cluster) foundOrJoin(ctx context.Context) error {
	waiting := newWaitLog(c.logger, "waiting to found or join the cluster")
	began := time.Now()
	for {
		greetings := c.greet(ctx, c.config.Seeds)
		if err := errors.Join(checkSecret(greetings), c.checkIdentity(greetings)); err != nil {
			return err
		}
		firstSeedIsAnother := len(greetings) > 0 && greetings[0].err == nil && !greetings[0].self
		if firstSeedIsAnother {
			c.mayFound.Store(false)
		}
		obstacle := whyNotFounder(c.self.Node, greetings)
		if obstacle == nil && c.mayFound.Load() {
			obstacle = c.whyNotNew(greetings, time.Since(began))
			if obstacle == nil {
				return c.found()
			}
			callers, _ := c.callers.list(time.Now())
			greetings = c.greet(ctx, callers)
		}
		for _, g := range greetings {
			if g.hello.GetClusterId() == "" {
				continue
			}
			resp, err := c.askToJoin(ctx, g.addr)
			if err == nil {
				return c.join(resp)
			}
			if isRefusal(err) {
				return err
			}
			obstacle = fmt.Errorf("seed %s: %w", g.seed, err)
		}
		if ctx.Err() == nil && obstacle != nil {
			waiting.record(obstacle)
		}
		if !pause(ctx, retryPause) {
			return fmt.Errorf("found or join the cluster: %w", errors.Join(ctx.Err(), waiting.reason))
		}
	}
}

// found makes a new cluster, with this node as its only member.
func (c *Cluster) found() error {
	var edit catalog.Edit
	if c.config.Found != nil {
		var err error
		if edit, err = c.config.Found(); err != nil {
			return err
		}
	}
	if err := c.Catalog().Check(edit); err != nil {
		return err
	}
	state := store.NewState(&clusterpb.State{ClusterId: datadir.NewID()})
	state = store.Apply(state, 1, &clusterpb.Command{
		Level: store.NeedOf(edit.Put).Level, UnixMilli: time.Now().UnixMilli(), Edit: c.encodeEdit(edit), PutMember: c.ownRecord(state),
	})
	return c.adopt(store.Found, seal.NewKey(), state)
}

// join takes the data key and the state that a seed has sent.
func (c *Cluster) join(resp *clusterpb.JoinResponse) error {
	key, err := seal.FromBytes(resp.DataKey)
	if err != nil {
		return fmt.Errorf("the seed sent no data key: %w", err)
	}
	if resp.Replaced {
		c.notify("This node started without its data, and has taken the place of its former self. " +
			"The catalog and the totals come from its peers. If its ledger was lost too, so are the rows of the requests that it served.")
	}
	return c.adopt(store.Create, key, store.NewState(resp.State))
}

// adopt makes a state this node's own, on disk and then in view.
func (c *Cluster) adopt(create func(string, seal.Key, *store.State) error, key seal.Key, state *store.State) error {
	if err := create(c.dir.Store(state.ClusterId), key, state); err != nil {
		return fmt.Errorf("write to the data directory: %w", err)
	}
	c.dir.Identity.ClusterID = state.ClusterId
	c.dir.Identity.DataKey = c.keys.shared[0].Wrap(key)
	if err := c.saveIdentity(); err != nil {
		return fmt.Errorf("write to the data directory: %w", err)
	}
	c.dataKey.Store(&key)
	c.refresh(state)
	c.mayFound.Store(false)
	return nil
}

func (c *Cluster) admitRequest() *clusterpb.Admit {
	return &clusterpb.Admit{Member: c.ownRecord(c.view.Load().state), NameIsDefault: c.config.Name == ""}
}

// askToJoin has the node at addr put this one on the roster.
func (c *Cluster) askToJoin(ctx context.Context, addr string) (*clusterpb.JoinResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout+proposeTimeout)
	defer cancel()
	resp, err := callAdmission(ctx, c.port, addr, func(client clusterpb.AdmissionClient) (*clusterpb.JoinResponse, error) {
		return client.Join(ctx, &clusterpb.JoinRequest{Admit: c.admitRequest(), ClusterId: c.ID()})
	})
	if resp.GetRefusal() != nil {
		return nil, c.explain(refusal{resp.Refusal})
	}
	return resp, err
}

// explain adds the way back to an error that leaves this node's data of no use.
func (c *Cluster) explain(err error) error {
	switch {
	case errors.Is(err, errRemoved):
		return fmt.Errorf("%w; %s", err, c.rejoinAdvice())
	case errors.Is(err, store.ErrDamaged):
		return fmt.Errorf("%w; if other nodes have it, %s; if not, run `spillway cluster recover`", err, c.rejoinAdvice())
	default:
		return err
	}
}

// checkIdentity fails if a peer says that this node must not run.
func (c *Cluster) checkIdentity(greetings []greeting) error {
	for _, g := range greetings {
		switch {
		case g.err != nil || g.self:
		case g.hello.Refusal != nil:
			return c.explain(refusal{g.hello.Refusal})
		case c.mustYield(g):
			return c.errCopy(g.addr)
		}
	}
	return nil
}

// greetKnown greets the seeds and the members, and any other address at which
// they know this node.
func (c *Cluster) greetKnown(ctx context.Context) []greeting {
	ctx, cancel := context.WithTimeout(ctx, peerWaitTimeout/2)
	defer cancel()
	known := slices.Clone(c.config.Seeds)
	for _, m := range c.view.Load().state.Members {
		if m.Addr != c.addr && !slices.Contains(known, m.Addr) {
			known = append(known, m.Addr)
		}
	}
	greetings := c.greet(ctx, known)
	var others []string
	for _, g := range greetings {
		others = append(others, g.hello.GetAlsoAt()...)
	}
	slices.Sort(others)
	return append(greetings, c.greet(ctx, slices.Compact(others))...)
}

// reachedOwnCluster reports whether another node of this node's cluster has answered.
func (c *Cluster) reachedOwnCluster(greetings []greeting) bool {
	return slices.ContainsFunc(greetings, func(g greeting) bool { return !g.self && g.hello.GetClusterId() == c.ID() })
}

// checkCanResume looks, before a node resumes, for signs that it should not.
// Silence is no such sign.
func (c *Cluster) checkCanResume(greetings []greeting) error {
	if err := c.checkIdentity(greetings); err != nil {
		return err
	}
	// An old address may be anyone's by now, but the seeds are what the operator set.
	seeds := slices.DeleteFunc(slices.Clone(greetings), func(g greeting) bool { return !slices.Contains(c.config.Seeds, g.seed) })
	reachedOwn := c.reachedOwnCluster(greetings)
	for _, g := range seeds {
		id := g.hello.GetClusterId()
		otherCluster := id != "" && id != c.ID()
		if !otherCluster && !errors.Is(g.err, ErrWrongSecret) {
			continue
		}
		secretHasWorked := g.err != nil && len(c.view.Load().members) > 1
		if reachedOwn || seeds[0].self || secretHasWorked {
			c.logger.Warn("a seed belongs to another cluster, or has another secret", "seed", g.addr)
			continue
		}
		if g.err != nil {
			return fmt.Errorf("%w that of the seed at %s: set cluster.secret to what `spillway cluster invite` prints there", ErrWrongSecret, g.addr)
		}
		return fmt.Errorf("%w: this node's data is of cluster %s, and the seed at %s is of cluster %s; correct cluster.seeds, or give up this node's catalog: %s",
			errOtherCluster, c.ID(), g.addr, id, c.rejoinAdvice())
	}
	return nil
}

// awaitPeers gives a starting node a moment to meet its peers, so that its first
// requests go to the right owners and its cooldowns are heard.
func (c *Cluster) awaitPeers(ctx context.Context) error {
	deadline := time.Now().Add(peerWaitTimeout)
	for {
		select {
		case err := <-c.failed:
			return err
		default:
		}
		tried := c.triedPeers.Load()
		v := c.refresh(nil)
		settled := tried && c.bus.Load().Reaches(len(v.peers(alive)))
		if len(v.members) == 1 {
			settled = v.leader != ""
		}
		if settled || time.Now().After(deadline) {
			return nil
		}
		if !pause(ctx, 5*time.Millisecond) {
			return ctx.Err()
		}
	}
}
