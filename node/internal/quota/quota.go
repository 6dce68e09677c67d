// Package quota admits each request under its rate limits, and chooses its key. It
// runs a [ratelimit.Node] on the real clock, and carries its messages over the
// cluster: calls by gRPC, and broadcasts by the bus.
package quota

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"google.golang.org/grpc"

	"github.com/spillway-gateway/spillway/cluster"
	"github.com/spillway-gateway/spillway/node/internal/failfast"
	"github.com/spillway-gateway/spillway/proto/quotapb"
	"github.com/spillway-gateway/spillway/ratelimit"
)

// Cluster is what a Service needs of the cluster.
type Cluster interface {
	Self() cluster.Member
	Members() []cluster.Member
	Owner(scope string) cluster.Member
	Changed() <-chan struct{}
	RegisterService(*grpc.ServiceDesc, any)
	Dial(memberID string) (grpc.ClientConnInterface, error)
	Publish(subject string, data []byte)
	Subscribe(subject string, f func(data []byte))
}

// Config holds a Service's parts. All but Cluster may be nil.
type Config struct {
	Cluster Cluster
	Logger  *slog.Logger
	Metrics *metrics.Set
	// MaxQueuedBytes bounds the bodies of waiting requests; 0 means 256 MiB.
	MaxQueuedBytes int64
	// History returns the fleet's use since a time, oldest first. It restores
	// windows longer than a minute when no node remembers them.
	History func(ctx context.Context, since time.Time) ([]Use, error)
}

// A Service grants quota. Its methods are safe for concurrent use.
type Service struct {
	cluster Cluster
	log     *slog.Logger
	meters  *meters
	history func(context.Context, time.Time) ([]Use, error)

	ctx    context.Context // ends when Run does
	cancel context.CancelFunc
	tasks  sync.WaitGroup // calls, reports and recalls under way

	mu      failfast.Mutex // covers all below
	node    *ratelimit.Node
	changed <-chan struct{} // closed when the node's roster is out of date
	serving map[string]bool // by id: the members that may own scopes
	timer   *time.Timer
	wake    time.Time // when timer fires
	tickets map[*ratelimit.Ticket]chan struct{}
	calls   map[uint64]context.CancelFunc   // made by this node
	callers map[uint64]chan *quotapb.Answer // waiting on this node
}

// New returns a service and registers it with the cluster, which must not have
// been started.
func New(config Config) *Service {
	c := config.Cluster
	s := &Service{
		cluster: c,
		log:     cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		history: config.History,
		tickets: map[*ratelimit.Ticket]chan struct{}{},
		calls:   map[uint64]context.CancelFunc{},
		callers: map[uint64]chan *quotapb.Answer{},
		node: ratelimit.NewNode(ratelimit.Config{
			MaxQueuedBytes: config.MaxQueuedBytes,
			Self:           c.Self().ID,
			Boot:           rand.Uint64(),
			Owner:          func(scope string) string { return c.Owner(scope).ID },
		}),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.meters = newMeters(cmp.Or(config.Metrics, metrics.NewSet()), s.gauges)
	c.RegisterService(&quotapb.Quota_ServiceDesc, server{service: s})
	c.Subscribe(subject, s.receive)
	return s
}

// Run beats until ctx ends. Then it turns away whatever still waits, so let
// requests drain first.
func (s *Service) Run(ctx context.Context) {
	ticker := time.NewTicker(ratelimit.BeatInterval)
	defer ticker.Stop()
	for {
		s.step(s.node.Beat)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			s.step(s.node.Stop)
			s.stop()
			return
		}
	}
}

func (s *Service) stop() {
	s.mu.Lock()
	s.cancel()
	if s.timer != nil {
		s.timer.Stop()
	}
	s.mu.Unlock()
	s.tasks.Wait()
}

// step calls f with the node locked, and then does what the node asks.
func (s *Service) step(f func(now time.Time)) {
	now, out := s.advance(f)
	for _, b := range out.Bulletins {
		s.publish(now, b)
	}
	for _, h := range out.Held {
		s.noteHold(h)
	}
}

// advance is the part of a step that needs the lock.
func (s *Service) advance(f func(now time.Time)) (time.Time, ratelimit.Output) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.followRoster(now)
	f(now)
	out := s.node.Ready(now)
	for _, t := range out.Decided {
		if decided := s.tickets[t]; decided != nil {
			close(decided)
			delete(s.tickets, t)
		}
	}
	if s.ctx.Err() == nil {
		s.exchange(out)
		for _, r := range out.Recalls {
			s.tasks.Go(func() { s.recall(r) })
		}
		s.setTimer(now, out.Wake)
	}
	return now, out
}

// followRoster gives the node the members, if they may have changed. s is locked.
func (s *Service) followRoster(now time.Time) {
	if s.changed != nil {
		select {
		case <-s.changed:
		default:
			return
		}
	}
	s.changed = s.cluster.Changed() // first, so that no change is missed
	var ids []string
	serving := map[string]bool{}
	for _, m := range s.cluster.Members() {
		ids = append(ids, m.ID)
		serving[m.ID] = m.Alive && !m.Draining
		if serving[m.ID] && !s.serving[m.ID] {
			s.node.ExpectBeats(m.ID)
		}
	}
	s.serving = serving
	s.node.SetMembers(now, ids)
}

func (s *Service) setTimer(now, wake time.Time) {
	if wake.IsZero() || wake.Equal(s.wake) {
		return
	}
	s.wake = wake
	if s.timer == nil {
		s.timer = time.AfterFunc(wake.Sub(now), func() { s.step(func(time.Time) {}) })
	} else {
		s.timer.Reset(wake.Sub(now))
	}
}

// noteHold logs and counts a hold that this node has begun.
func (s *Service) noteHold(h ratelimit.Hold) {
	s.meters.held(h)
	level, message := slog.LevelWarn, "breaker opened"
	switch {
	case h.Parked():
		message = "key parked"
	case h.Key != "":
		level = slog.LevelDebug // routine
		message = "account cooling"
	}
	s.log.Log(context.Background(), level, message,
		"kind", h.Kind, "provider", h.Provider, "key", h.Key, "model", h.Model, "for", h.Left, "reason", h.Reason)
}

// A Hold is a cooldown, a parked key or an open breaker.
type Hold struct{ ratelimit.Hold }

// Covers reports whether h is on c's key or its account. It reads c's Provider,
// Key, KeyID and Account.
func (h Hold) Covers(c Candidate) bool { return h.Hold.Covers(c.convert()) }

// Holds returns the fleet's holds.
func (s *Service) Holds() []Hold {
	var holds []Hold
	s.step(func(now time.Time) {
		for _, h := range s.node.Holds(now) {
			holds = append(holds, Hold{h})
		}
	})
	return holds
}

// Clear ends, on every node, the holds that cover c and its provider's
// breakers. It returns how many there were.
func (s *Service) Clear(c Candidate) (cleared int) {
	s.step(func(now time.Time) { cleared = s.node.Clear(now, c.convert()) })
	return cleared
}

// Disprove ends, on every node, the parking and the breakers that an answer from c
// shows to be over.
func (s *Service) Disprove(c Candidate) {
	s.step(func(now time.Time) { s.node.Disprove(now, c.convert()) })
}

func (s *Service) gauges() (stats ratelimit.Stats, holds []ratelimit.Hold) {
	s.step(func(now time.Time) {
		stats = s.node.Stats(now)
		holds = s.node.Holds(now)
	})
	return stats, holds
}

// Levels returns how full the scopes are that have been used lately.
func (s *Service) Levels() (levels []ratelimit.Level) {
	s.step(func(now time.Time) { levels = s.node.Levels(now) })
	return levels
}

// Contact returns what the beats say of this node's place in the cluster.
func (s *Service) Contact() (contact ratelimit.Contact) {
	s.step(func(now time.Time) { contact = s.node.Contact(now) })
	return contact
}

// Ping returns once the service's lock has been free, and so shows that it is not wedged.
func (s *Service) Ping() { s.step(func(time.Time) {}) }
