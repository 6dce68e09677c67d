package ledger

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/cluster"
	"github.com/spillway-gateway/spillway/node/internal/sleep"
	"github.com/spillway-gateway/spillway/proto/ledgerpb"
)

const (
	// Each copyEvery a node pulls from copyFanout peers. They pass on what they
	// have pulled, so a large fleet takes only a few rounds more.
	copyEvery  = time.Second
	copyFanout = 3
	// defaultPeerTimeout is how long one call waits for a node.
	defaultPeerTimeout = 3 * time.Second
	// pullPage bounds the roll-ups in one reply, and roughly the changes.
	pullPage = 2000
	maxReply = 64 << 20
)

// Coverage says what an answer about the fleet may be missing.
type Coverage struct {
	// Unanswered names the nodes that did not answer. Their rows are missing,
	// and their totals are as last copied.
	Unanswered []string `json:"unanswered"`
	// Notices are for the operator.
	Notices []string `json:"notices"`
}

// service answers the other nodes.
type service struct {
	ledgerpb.UnimplementedLedgerServer
	l *Ledger
}

func (s service) Pull(ctx context.Context, req *ledgerpb.PullRequest) (*ledgerpb.PullResponse, error) {
	if req.Fresh {
		_ = s.l.flush() // trouble tells of a failure
	}
	reply, err := s.l.answer(ctx, req)
	if err == nil {
		reply.Trouble = s.l.trouble()
	}
	return reply, err
}

func (s service) Copy(ctx context.Context, req *ledgerpb.CopyRequest) (*ledgerpb.CopyResponse, error) {
	_, err := s.l.pull(ctx, cluster.Member{ID: req.MemberId}, false)
	return &ledgerpb.CopyResponse{}, err
}

func (s service) List(ctx context.Context, req *ledgerpb.ListRequest) (*ledgerpb.ListResponse, error) {
	return s.l.list(ctx, req)
}

// ask calls f for each member at once, and returns the names of those that are
// down or for which it failed.
func ask(members []cluster.Member, f func(i int, m cluster.Member) error) (unanswered []string) {
	answered := make([]bool, len(members))
	var calls sync.WaitGroup
	for i, m := range members {
		if m.Alive {
			calls.Go(func() { answered[i] = f(i, m) == nil })
		}
	}
	calls.Wait()
	for i, m := range members {
		if !answered[i] {
			unanswered = append(unanswered, m.Name)
		}
	}
	return unanswered
}

func (l *Ledger) peers() []cluster.Member {
	self := l.cluster.Self().ID
	return slices.DeleteFunc(slices.Clone(l.cluster.Members()), func(m cluster.Member) bool { return m.ID == self })
}

// somePeers returns a few running peers, at random.
func (l *Ledger) somePeers() []cluster.Member {
	peers := slices.DeleteFunc(l.peers(), func(m cluster.Member) bool { return !m.Alive })
	rand.Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	return peers[:min(len(peers), copyFanout)]
}

// replicate copies other nodes' roll-ups until ctx ends.
func (l *Ledger) replicate(ctx context.Context) {
	for sleep.For(ctx, copyEvery) {
		l.forgetFormerPeers()
		// One after another, so that each sends only what the last did not have.
		for _, m := range l.somePeers() {
			if _, err := l.pull(ctx, m, false); err != nil {
				l.log.Debug("cannot copy totals", "from", m.Name, "error", err)
			}
		}
	}
}

// sync brings this node's roll-ups up to every request that has ended.
func (l *Ledger) sync(ctx context.Context) Coverage {
	coverage := l.pullAll(ctx)
	if err := l.store.apply(ctx); err != nil && ctx.Err() == nil {
		coverage.Notices = append(coverage.Notices, fmt.Sprintf("Node %s cannot add the latest requests to its totals: %v. Ask another node.", l.cluster.Self().Name, err))
	}
	return coverage
}

// pullAll brings this node's journal up to every request that has ended.
func (l *Ledger) pullAll(ctx context.Context) Coverage {
	_ = l.flush() // trouble tells of a failure
	peers := l.peers()
	troubles := make([]string, len(peers))
	unanswered := ask(peers, func(i int, m cluster.Member) (err error) {
		troubles[i], err = l.pull(ctx, m, true)
		return err
	})
	return Coverage{unanswered, slices.DeleteFunc(append(troubles, l.trouble()), func(t string) bool { return t == "" })}
}

// HandOver has some peers copy this run's last totals, so that they outlive a
// node that stops for good.
func (l *Ledger) HandOver(ctx context.Context) {
	_ = l.flush() // Close tells of a failure
	ctx, cancel := context.WithTimeout(ctx, l.peerTimeout)
	defer cancel()
	peers := l.somePeers()
	unanswered := ask(peers, func(_ int, m cluster.Member) error {
		conn, err := l.cluster.Dial(m.ID)
		if err == nil {
			_, err = ledgerpb.NewLedgerClient(conn).Copy(ctx, &ledgerpb.CopyRequest{MemberId: l.cluster.Self().ID})
		}
		return err
	})
	if len(peers) > 0 && len(unanswered) == len(peers) {
		l.log.Warn("no peer confirmed that it has this node's last totals; keep the data directory, since reports may lack them until the node runs again", "asked", unanswered)
	}
}
