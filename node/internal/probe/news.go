package probe

import (
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/spillway-gateway/spillway/node/internal/plan"
	"github.com/spillway-gateway/spillway/proto/probepb"
)

// This file holds what nodes tell each other of their probes.

const topic = "probe"

// tellSent announces that a probe has been sent.
func (s *schedule) tellSent(id subjectID, backup bool) {
	s.publish(&probepb.News{Provider: id.provider, Subject: id.name, Backup: backup})
}

// tellResult announces how a probe fared.
func (s *schedule) tellResult(id subjectID, r result) {
	told := &probepb.Result{AgeNanos: int64(r.ended.Sub(r.sent)), Refusal: r.refusal, Reason: r.reason}
	switch r.verdict {
	case plan.Passed:
		told.Verdict = probepb.Result_VERDICT_PASSED
	case plan.Failed:
		told.Verdict = probepb.Result_VERDICT_FAILED
	}
	s.publish(&probepb.News{Provider: id.provider, Subject: id.name, Result: told})
}

func (s *schedule) publish(news *probepb.News) {
	if data, err := proto.Marshal(news); err == nil { // it fails for words that are not UTF-8
		s.bus.Publish(topic, data)
	}
}

func (s *schedule) hear(data []byte) {
	news := new(probepb.News)
	if proto.Unmarshal(data, news) != nil {
		return
	}
	id := subjectID{news.GetProvider(), news.GetSubject()}
	now := time.Now()
	heard := news.GetResult()
	if heard == nil {
		s.yield(id, news.GetBackup(), now)
		return
	}
	r := result{reason: heard.GetReason(), refusal: heard.GetRefusal(), sent: now.Add(-time.Duration(heard.GetAgeNanos())), ended: now}
	switch heard.GetVerdict() {
	case probepb.Result_VERDICT_PASSED:
		r.verdict = plan.Passed
	case probepb.Result_VERDICT_FAILED:
		r.verdict = plan.Failed
	}
	s.finish(id, r)
}

// yield notes that another node has sent a probe. Unless that is a backup, the
// node keeps the next turn.
func (s *schedule) yield(id subjectID, backup bool, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limiter(id.provider).AllowN(now, 1)
	sub := s.subject(id)
	if sub == nil {
		return
	}
	sub.lacksBackup = !backup
	if !backup {
		sub.notBefore = now.Add(interval + stagger/4 + rand.N(stagger))
	}
}
