package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/spillway-gateway/spillway/cluster/internal/peer"
	"github.com/spillway-gateway/spillway/cluster/internal/store"
	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

// maxMessage is the size of the largest gRPC message between nodes.
const maxMessage = 64 << 20

// rpc holds a node's gRPC servers and its connections to peers. To gRPC they
// are insecure, because the peer port has done the TLS.
type rpc struct {
	admission, members *grpc.Server

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn // by member id; nil once closed
}

func newRPC(c *Cluster) *rpc {
	r := &rpc{
		admission: grpc.NewServer(grpc.WaitForHandlers(true)),
		members:   grpc.NewServer(grpc.WaitForHandlers(true), grpc.MaxRecvMsgSize(maxMessage)),
		conns:     map[string]*grpc.ClientConn{},
	}
	clusterpb.RegisterAdmissionServer(r.admission, admissionServer{c: c})
	clusterpb.RegisterLeaderServer(r.members, leaderServer{c: c})
	clusterpb.RegisterReplicaServer(r.members, replicaServer{c: c})
	return r
}

// The servers fail only when their listeners close.
func (r *rpc) serveAdmission(l net.Listener) { _ = r.admission.Serve(l) }
func (r *rpc) serve(l net.Listener)          { _ = r.members.Serve(l) }

// RegisterService offers a gRPC service to the other members. Call it before Start.
func (c *Cluster) RegisterService(desc *grpc.ServiceDesc, impl any) {
	c.rpc.members.RegisterService(desc, impl)
}

// Dial returns the shared connection to a member. It follows the member to a
// new address, and its calls fail at once while the member cannot be reached.
func (c *Cluster) Dial(memberID string) (grpc.ClientConnInterface, error) {
	c.rpc.mu.Lock()
	defer c.rpc.mu.Unlock()
	if conn, ok := c.rpc.conns[memberID]; ok {
		return conn, nil
	}
	if c.rpc.conns == nil {
		return nil, net.ErrClosed
	}
	if _, err := c.addressOf(memberID); err != nil {
		return nil, err
	}
	conn, err := newClient(func(ctx context.Context) (net.Conn, error) { return c.dialMember(ctx, peer.RPC, memberID) })
	if err != nil {
		return nil, err
	}
	c.rpc.conns[memberID] = conn
	return conn, nil
}

func newClient(dial func(context.Context) (net.Conn, error)) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///peer",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)),
		grpc.WithIdleTimeout(0),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 3 * time.Second,
		}))
}

// addressOf prefers gossip, which learns of a move without a quorum, and
// knows a new leader before this node's roster does.
func (c *Cluster) addressOf(id string) (string, error) {
	if id == c.self.Node {
		return c.sockets.TCP.Addr().String(), nil
	}
	if g := c.gossip.Load(); g != nil {
		if p, ok := g.Peer(id); ok {
			return p.Addr, nil
		}
	}
	if m, ok := c.view.Load().member(id); ok {
		return m.Address, nil
	}
	return "", fmt.Errorf("%w: %s", ErrNoSuchNode, id)
}

func (c *Cluster) dialMember(ctx context.Context, protocol peer.Protocol, id string) (net.Conn, error) {
	addr, err := c.addressOf(id)
	if err != nil {
		return nil, err
	}
	return c.port.Dial(ctx, protocol, addr, id)
}

func isClosedPort(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

// retry ends the wait before the next attempt to connect to a member.
func (r *rpc) retry(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if conn, ok := r.conns[id]; ok {
		conn.ResetConnectBackoff()
	}
}

func (r *rpc) forget(id string) {
	r.mu.Lock()
	conn := r.conns[id]
	delete(r.conns, id)
	r.mu.Unlock()
	if conn != nil {
		_ = conn.Close()
	}
}

func (r *rpc) close() {
	r.mu.Lock()
	conns := r.conns
	r.conns = nil
	r.mu.Unlock()
	for _, conn := range conns {
		_ = conn.Close()
	}
	r.admission.Stop()
	r.members.Stop()
}

type leaderServer struct {
	clusterpb.UnimplementedLeaderServer
	c *Cluster
}

func (s leaderServer) Propose(ctx context.Context, p *clusterpb.Proposal) (*clusterpb.Outcome, error) {
	outcome, err := s.c.handleProposal(ctx, p)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return outcome, nil
}

type admissionServer struct {
	clusterpb.UnimplementedAdmissionServer
	c *Cluster
}

func (s admissionServer) Hello(_ context.Context, req *clusterpb.HelloRequest) (*clusterpb.HelloResponse, error) {
	// In this order, a node that founds meanwhile is seen as one or the other.
	mayFound := s.c.mayFound.Load()
	state := s.c.view.Load().state
	resp := &clusterpb.HelloResponse{
		NodeId: s.c.self.Node, Process: s.c.process, Start: s.c.start(),
		ClusterId: state.ClusterId, MayFound: mayFound, Members: uint32(len(state.Members)), CatalogIndex: state.CatalogIndex,
	}
	from := req.Start.GetAddr()
	if g := s.c.gossip.Load(); g != nil {
		resp.AlsoAt = without(g.Addresses(req.NodeId), from)
	}
	for _, m := range state.Members {
		if m.Addr == from {
			resp.ListedAs = m.Name
		}
	}
	isCopy := req.NodeId == resp.NodeId && req.Process != resp.Process
	if isCopy && req.Start != nil && yields(resp.Start, req.Start) {
		s.c.stopForCopy(from)
	}
	switch {
	case slices.Contains(state.Barred, req.NodeId):
		resp.Refusal = refuseRemoved().Refusal
	case slices.Contains(state.Barred, req.ClusterId):
		resp.Refusal = refuse(clusterpb.Refusal_REASON_REMOVED, "the cluster was recovered without this node").Refusal
	}
	return resp, nil
}

func refuseRemoved() refusal {
	return refuse(clusterpb.Refusal_REASON_REMOVED, "this node was removed from the cluster")
}

func (s admissionServer) Join(ctx context.Context, req *clusterpb.JoinRequest) (*clusterpb.JoinResponse, error) {
	c := s.c
	switch {
	case req.GetAdmit().GetMember().GetId() == "":
		return nil, status.Error(codes.InvalidArgument, "the request names no node")
	case c.store.Load() == nil:
		return nil, status.Error(codes.Unavailable, "the seed is still starting")
	case req.ClusterId != "" && req.ClusterId != c.ID():
		return &clusterpb.JoinResponse{Refusal: refuse(clusterpb.Refusal_REASON_OTHER_CLUSTER, "%v", errOtherCluster).Refusal}, nil
	}
	before := c.view.Load().state
	err := c.propose(ctx, &clusterpb.Proposal{Change: &clusterpb.Proposal_Admit{Admit: req.Admit}})
	if r, ok := errors.AsType[refusal](err); ok {
		return &clusterpb.JoinResponse{Refusal: r.Refusal}, nil
	}
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	if req.ClusterId != "" {
		return &clusterpb.JoinResponse{}, nil // Raft brings it the state
	}
	state := c.view.Load().state
	id := req.Admit.Member.Id
	former := memberNamed(before, store.FindMember(state, id).GetName())
	replaced := former != nil && former.Id != id
	return &clusterpb.JoinResponse{DataKey: c.dataKey.Load().Bytes(), State: state.Message(), Replaced: replaced}, nil
}

// callAdmission makes one call to whichever node is at addr. It dials first,
// since gRPC would turn the reason for a failure into text.
func callAdmission[R any](ctx context.Context, port *peer.Port, addr string, call func(clusterpb.AdmissionClient) (*R, error)) (*R, error) {
	raw, err := port.Dial(ctx, peer.Admission, addr, "")
	if err != nil {
		return nil, err
	}
	defer raw.Close()
	conn, err := newClient(func(context.Context) (net.Conn, error) { return raw, nil })
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	resp, err := call(clusterpb.NewAdmissionClient(conn))
	if err != nil {
		return nil, errors.New(status.Convert(err).Message())
	}
	return resp, nil
}
