package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/cluster/internal/datadir"
	"github.com/spillway-gateway/spillway/cluster/internal/store"
	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

const (
	// proposeTimeout outlasts an election, and leaves the caller time to answer
	// its own within five seconds.
	proposeTimeout = 4 * time.Second
	// askAgainPause is the wait before a proposal is made again.
	askAgainPause = 25 * time.Millisecond
	// maxProposal keeps a change well inside what one peer call can carry.
	maxProposal = 16 << 20
)

// Apply commits an edit, from any node, and returns once this node's catalog
// shows it. The error may be a [catalog.Problems], or wrap [catalog.ErrConflict],
// [ErrTooOld] or [ErrNoQuorum]. If quorum was lost in mid-commit, the edit may yet
// take effect.
func (c *Cluster) Apply(ctx context.Context, edit catalog.Edit) error {
	if edit.IsEmpty() {
		return nil
	}
	need := store.NeedOf(edit.Put)
	// Just after an upgrade, the roster may still give this node's former level.
	listed := store.FindMember(c.view.Load().state, c.self.Node)
	if listed != nil && listed.Level < need.Level {
		if err := c.register(ctx); err != nil {
			return err
		}
	}
	err := c.propose(ctx, &clusterpb.Proposal{Level: need.Level, Change: &clusterpb.Proposal_Edit{Edit: c.encodeEdit(edit)}})
	if errors.Is(err, ErrTooOld) && need.Cause != "" {
		return fmt.Errorf("%s cannot be set while any node would ignore it: %w", need.Cause, err)
	}
	return err
}

// register brings this node's record on the roster up to date.
func (c *Cluster) register(ctx context.Context) error {
	return c.propose(ctx, &clusterpb.Proposal{Change: &clusterpb.Proposal_Admit{Admit: c.admitRequest()}})
}

// Remove takes a stopped node off the roster for good, by name or id. It
// returns [ErrNoSuchNode], [ErrNodeRunning] or [ErrNoQuorum].
func (c *Cluster) Remove(ctx context.Context, node string) error {
	// By id, a removal that is sent twice can be recognised.
	for _, m := range c.view.Load().members {
		if m.Name == node {
			node = m.ID
			break
		}
	}
	return c.propose(ctx, &clusterpb.Proposal{Change: &clusterpb.Proposal_Remove{
		Remove: &clusterpb.Remove{Node: strings.ToValidUTF8(node, "?")},
	}})
}

// CatchUp returns once this node's catalog shows every edit that was committed,
// through any node, before the call. It changes nothing. The error wraps
// [ErrNoQuorum] if no leader answers, or this node cannot follow it.
func (c *Cluster) CatchUp(ctx context.Context) error {
	// A leader whose release does not know the question refuses it. But it too
	// confirms that it leads and then gives its index, which is all that is needed.
	outcome, err := c.submit(ctx, &clusterpb.Proposal{Change: &clusterpb.Proposal_Read{Read: &clusterpb.Read{}}})
	if err != nil {
		return err
	}
	if c.view.Load().state.Index < outcome.Index {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w that this node can follow: its catalog is behind the leader's; use another node, and see `spillway status`", ErrNoQuorum))
	}
	return nil
}

// propose submits a change, and returns the leader's refusal as an error.
func (c *Cluster) propose(ctx context.Context, p *clusterpb.Proposal) error {
	outcome, err := c.submit(ctx, p)
	if outcome.GetRefusal() != nil {
		return refusal{outcome.Refusal}
	}
	return err
}

// submit offers a proposal to each leader in turn until one answers, and waits
// for as long as time allows to see what that leader saw. The leader recognises
// a change that it has already made.
func (c *Cluster) submit(parent context.Context, p *clusterpb.Proposal) (*clusterpb.Outcome, error) {
	p.Level = max(p.Level, store.BaseLevel)
	encoded, err := proto.Marshal(p)
	if err != nil {
		return nil, fmt.Errorf("%w: a name is not valid UTF-8", catalog.ErrInvalid)
	}
	if len(encoded) > maxProposal {
		return nil, fmt.Errorf("%w: the edit has %d bytes, and the limit is %d; make it in parts", catalog.ErrInvalid, len(encoded), maxProposal)
	}
	ctx, cancel := context.WithTimeout(parent, proposeTimeout)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	for {
		outcome, err := c.askLeader(ctx, p)
		if err == nil {
			c.await(ctx, func(v *view) bool { return v.state.Index >= outcome.Index })
			return outcome, nil
		}
		c.logger.Debug("no leader took a change", "error", err)
		if !pause(ctx, askAgainPause) {
			return nil, cmp.Or(parent.Err(), c.noQuorum())
		}
	}
}

func (c *Cluster) askLeader(ctx context.Context, p *clusterpb.Proposal) (*clusterpb.Outcome, error) {
	leader := c.refresh(nil).leader
	switch leader {
	case "":
		return nil, errors.New("no leader is known")
	case c.self.Node:
		return c.handleProposal(ctx, p)
	}
	conn, err := c.Dial(leader)
	if err != nil {
		return nil, err
	}
	// A leader that has frozen never answers, but it is replaced.
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		c.await(ctx, func(v *view) bool { return v.leader != leader })
		cancel()
	})
	outcome, err := clusterpb.NewLeaderClient(conn).Propose(ctx, p)
	if err == nil && c.diskError() != nil {
		// Raft will not bring the change. If this fails, fetchWhenBehind does.
		_ = c.fetch(ctx, leader, firstFetchTimeout)
	}
	return outcome, err
}

// await reports whether a view met the condition before ctx ended.
func (c *Cluster) await(ctx context.Context, condition func(*view) bool) bool {
	for v := c.view.Load(); !condition(v); v = c.view.Load() {
		select {
		case <-v.replaced:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (c *Cluster) noQuorum() error {
	if err := c.diskError(); err != nil {
		return fmt.Errorf("%w that this node can see, and it cannot write to its data directory (%w); requests are still served; free some space, or ask another node", ErrNoQuorum, err)
	}
	var missing []string
	for _, m := range c.view.Load().members {
		if m.Voter && !m.Alive {
			missing = append(missing, m.Name)
		} else if m.Voter && m.Trouble.Kind == troubleDisk {
			missing = append(missing, m.Name+" (its disk cannot be written)")
		}
	}
	if len(missing) == 0 {
		return fmt.Errorf("%w: no leader confirmed the change in %v; requests are still served; try again shortly", ErrNoQuorum, proposeTimeout)
	}
	return fmt.Errorf("%w: this node cannot reach the voters %s; requests are still served, but nothing can be changed until enough of them are back; if they are gone for good, see `spillway cluster recover`",
		ErrNoQuorum, strings.Join(missing, ", "))
}

func (c *Cluster) encodeEdit(edit catalog.Edit) *clusterpb.Edit {
	m := store.EncodeEdit(edit)
	m.Id = datadir.NewID()
	m.Actor = strings.ToValidUTF8(m.Actor, "?")
	m.Node = c.Self().Name
	return m
}
