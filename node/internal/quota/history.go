package quota

import (
	"time"

	"github.com/spillway-gateway/spillway/node/internal/sleep"
	"github.com/spillway-gateway/spillway/providers"
	"github.com/spillway-gateway/spillway/ratelimit"
)

// A Use is requests that were served at about one time.
type Use struct {
	At                   time.Time
	Client, Team         string
	Provider, Model, Key string
	Group                string // the model's, by its provider's metering; may be empty
	Requests             int64
	Usage                providers.Usage
}

// recall reads the past use that the node has asked for, and hands it over.
func (s *Service) recall(r ratelimit.Recall) {
	const pause, tries = 2 * time.Second, 5
	for try := 1; s.history != nil; try++ {
		uses, err := s.history(s.ctx, time.Now().Add(-r.Span))
		if err == nil {
			s.replay(r, uses)
			return
		}
		if try == tries {
			s.log.Warn("a long rate limit starts full, as its past use cannot be read", "error", err)
			return
		}
		if !sleep.For(s.ctx, pause) {
			return
		}
	}
}

func (s *Service) replay(r ratelimit.Recall, uses []Use) {
	past := make([]ratelimit.Use, len(uses))
	for i, u := range uses {
		past[i] = ratelimit.Use{
			Ago: time.Since(u.At), Client: u.Client, Team: u.Team,
			Provider: u.Provider, Model: u.Model, Group: u.Group, Key: u.Key,
			Requests: u.Requests, Usage: tokens(u.Usage),
		}
	}
	s.step(func(now time.Time) { s.node.Replay(now, r, past) })
}
