package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/spillway-gateway/spillway/cluster/internal/store"
	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

// handleProposal checks a proposal against the latest state and commits it. An error
// means that the proposal should be made again, perhaps to another node.
func (c *Cluster) handleProposal(ctx context.Context, p *clusterpb.Proposal) (*clusterpb.Outcome, error) {
	if p.GetRead() != nil {
		index, err := c.store.Load().ReadIndex(ctx)
		return &clusterpb.Outcome{Index: index}, err
	}
	index, err := c.store.Load().Update(ctx, func(state *store.State) (*clusterpb.Command, error) {
		command, err := c.decide(ctx, state, p)
		if command != nil {
			command.Level = p.Level
		}
		return command, err
	})
	if r, ok := errors.AsType[refusal](err); ok {
		return &clusterpb.Outcome{Refusal: r.Refusal, Index: index}, nil
	}
	if err == nil && p.GetRemove() != nil {
		// The operator may stop another node next, which the old voters could not spare.
		err = c.store.Load().AwaitVoters(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &clusterpb.Outcome{Index: index}, nil
}

// decide returns the command that a proposal comes to, or nil if the state
// already shows it.
func (c *Cluster) decide(ctx context.Context, state *store.State, p *clusterpb.Proposal) (*clusterpb.Command, error) {
	for _, m := range state.Members {
		if m.Level < p.Level {
			return nil, refuse(clusterpb.Refusal_REASON_TOO_OLD, "node %s runs release %s, which cannot apply this change; upgrade it first", m.Name, m.Version)
		}
	}
	switch change := p.Change.(type) {
	case *clusterpb.Proposal_Edit:
		return c.decideEdit(state, change.Edit)
	case *clusterpb.Proposal_Admit:
		return c.decideAdmit(ctx, state, change.Admit)
	case *clusterpb.Proposal_Remove:
		return c.decideRemove(ctx, state, change.Remove.Node)
	case *clusterpb.Proposal_Leave:
		return nil, c.decideLeave(change.Leave.NodeId)
	default:
		return nil, refuse(clusterpb.Refusal_REASON_TOO_OLD, "the leader, %s, runs a release that does not know this change; upgrade it first", c.Self().Name)
	}
}

func (c *Cluster) decideEdit(state *store.State, edit *clusterpb.Edit) (*clusterpb.Command, error) {
	if state.Trail.HasEdit(edit.Id) {
		return nil, nil
	}
	if err := state.Catalog.Check(store.DecodeEdit(edit)); err != nil {
		return nil, refuseEdit(err)
	}
	return &clusterpb.Command{Edit: edit}, nil
}

// decideAdmit gives a name to the node that asks for it, unless a running node
// has it. So a node that lost its disk takes the place of its former self.
func (c *Cluster) decideAdmit(ctx context.Context, state *store.State, admit *clusterpb.Admit) (*clusterpb.Command, error) {
	m := proto.CloneOf(admit.Member)
	switch {
	case slices.Contains(state.Barred, m.Id):
		return nil, refuseRemoved()
	case m.Level < state.Level:
		return nil, refuse(clusterpb.Refusal_REASON_TOO_OLD, "the cluster uses features that release %s lacks; upgrade this node", m.Version)
	}
	listed := store.FindMember(state, m.Id)
	if admit.NameIsDefault && listed != nil {
		m.Name = listed.Name
	}
	command := &clusterpb.Command{PutMember: m}
	holder := memberNamed(state, m.Name)
	switch {
	case holder == nil || holder.Id == m.Id:
	case admit.NameIsDefault && holder.Addr != m.Addr:
		host := m.Name
		for n := 2; memberNamed(state, m.Name) != nil; n++ {
			m.Name = fmt.Sprintf("%s-%d", host, n)
		}
	default:
		running, err := c.isRunning(ctx, holder)
		if err != nil {
			return nil, err
		}
		if running {
			return nil, refuse(clusterpb.Refusal_REASON_DUPLICATE_NAME, "the node at %s is already named %q; give this one another cluster.name", holder.Addr, m.Name)
		}
		command.Drop = []string{holder.Id}
	}
	if proto.Equal(m, listed) {
		return nil, nil
	}
	return command, nil
}

func (c *Cluster) decideRemove(ctx context.Context, state *store.State, node string) (*clusterpb.Command, error) {
	if slices.Contains(state.Barred, node) {
		return nil, nil
	}
	m := store.FindMember(state, node)
	if m == nil {
		m = memberNamed(state, node)
	}
	if m == nil {
		var names []string
		for _, m := range state.Members {
			names = append(names, m.Name)
		}
		return nil, refuse(clusterpb.Refusal_REASON_NO_SUCH_NODE, "there is no node %q; the nodes are %s", node, strings.Join(names, ", "))
	}
	running, err := c.isRunning(ctx, m)
	if err != nil {
		return nil, err
	}
	if running {
		return nil, refuse(clusterpb.Refusal_REASON_NODE_ALIVE, "node %s is running; stop it first, so that it finishes its requests and hands over", m.Name)
	}
	return &clusterpb.Command{Drop: []string{m.Id}, Bar: []string{m.Id}}, nil
}

func memberNamed(state *store.State, name string) *clusterpb.Member {
	for _, m := range state.Members {
		if m.Name == name {
			return m
		}
	}
	return nil
}

// isRunning asks a member, since gossip takes seconds to notice a death. It
// fails while the member is silent and gossip has yet to agree.
func (c *Cluster) isRunning(ctx context.Context, record *clusterpb.Member) (bool, error) {
	m := c.describe(record)
	if m.ID == c.self.Node {
		return true, nil
	}
	hello, err := c.hello(ctx, m.Address)
	if err != nil && m.Alive && !isClosedPort(err) {
		return false, fmt.Errorf("node %s may still be running: %w", m.Name, err)
	}
	return hello.GetNodeId() == m.ID, nil
}
