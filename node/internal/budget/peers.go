package budget

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/proto/ledgerpb"
)

const (
	subject = "budget.statement"
	// callTimeout is how long a call waits for another node.
	callTimeout = 2 * time.Second
)

// receive takes in another node's broadcast.
func (s *Service) receive(data []byte) {
	statement := &ledgerpb.Statement{}
	if proto.Unmarshal(data, statement) == nil {
		s.apply(statement)
	}
}

func (s *Service) apply(statements ...*ledgerpb.Statement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, statement := range statements {
		if p := periodOf(statement); now.Before(p.ends()) || s.trackers[p] != nil {
			s.tracker(p).apply(now, statement)
		}
	}
}

func periodOf(s *ledgerpb.Statement) period {
	return period{s.GetKind(), s.GetName(), catalog.Period(s.GetPer()), s.GetStartUnix()}
}

// gather takes in what the running nodes know of some trackers (nil for all), and
// reports whether a majority answered. If that is enough, it waits for no more.
// Nodes that do not answer are heard from by their next broadcast, or through the ledger.
func (s *Service) gather(ctx context.Context, trackers []*tracker, majorityIsEnough bool) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	req := &ledgerpb.GatherRequest{}
	for _, tr := range trackers {
		req.Budgets = append(req.Budgets, tr.emptyStatement())
	}
	members := s.cluster.Members()
	silent := s.beats.Contact().Silent
	var answers atomic.Int64
	isMajority := func() bool { return 2*(1+int(answers.Load())) > len(members) }
	var calls sync.WaitGroup
	for _, m := range members {
		gone := !m.Alive && slices.Contains(silent, m.ID)
		if m.ID == s.cluster.Self().ID || gone {
			continue
		}
		calls.Go(func() {
			if s.gatherFrom(ctx, m.ID, req) == nil {
				answers.Add(1)
			}
			if majorityIsEnough && isMajority() {
				cancel()
			}
		})
	}
	calls.Wait()
	return isMajority()
}

func (s *Service) gatherFrom(ctx context.Context, member string, req *ledgerpb.GatherRequest) error {
	conn, err := s.cluster.Dial(member)
	if err != nil {
		return err
	}
	reply, err := ledgerpb.NewBudgetsClient(conn).Gather(ctx, req, grpc.MaxCallRecvMsgSize(64<<20))
	s.apply(reply.GetStatements()...)
	return err
}

// peerService answers the other nodes.
type peerService struct {
	ledgerpb.UnimplementedBudgetsServer
	s *Service
}

func (p peerService) Reserve(ctx context.Context, req *ledgerpb.ReserveRequest) (*ledgerpb.ReserveResponse, error) {
	if req.Statement == nil {
		return nil, status.Error(codes.InvalidArgument, "no statement")
	}
	tr, err := p.s.open(ctx, periodOf(req.Statement))
	if err != nil {
		return nil, err
	}
	latest := p.s.applyLatest(tr, req.Statement)
	if !latest {
		return nil, status.Error(codes.Aborted, "the caller has moved on")
	}
	reply := p.s.decideAsOwner(ctx, tr, req)
	if reply == nil {
		return nil, status.Error(codes.Unavailable, "the owner hears no majority")
	}
	return reply, nil
}

// applyLatest takes in a statement, and reports whether it is its run's latest.
func (s *Service) applyLatest(tr *tracker, statement *ledgerpb.Statement) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return tr.apply(time.Now(), statement)
}

func (p peerService) Gather(_ context.Context, req *ledgerpb.GatherRequest) (*ledgerpb.GatherResponse, error) {
	p.s.mu.Lock()
	defer p.s.mu.Unlock()
	reply := &ledgerpb.GatherResponse{}
	for _, budget := range req.GetBudgets() {
		reply.Statements = append(reply.Statements, p.s.tracker(periodOf(budget)).statements(p.s.run)...)
	}
	if len(req.GetBudgets()) == 0 {
		for _, tr := range p.s.trackers {
			reply.Statements = append(reply.Statements, tr.statements(p.s.run)...)
		}
	}
	return reply, nil
}
