package providers

import (
	"context"
	"net/http"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/profile"
	"github.com/spillway-gateway/spillway/providers/internal/responses"
)

// compact has a conversation shortened: by the provider if it can, into state of
// its own, and otherwise by its model, into a summary.
func (p *Provider) compact(ctx context.Context, r *Request, a Attempt, t *target) (*Reply, *Failure) {
	if !t.Native {
		return p.summarise(ctx, r, a)
	}
	o, f := p.prepare(r, a, t)
	if f != nil {
		return nil, f
	}
	defer o.release(r)
	reply, f := p.generate(ctx, r, o)
	if lacksOperation(f) && !p.blamesModelOrItem(f, t.Model) {
		return p.summarise(ctx, r, a)
	}
	return reply, f
}

// blamesModelOrItem tells the other causes of a 404 from a missing route.
func (p *Provider) blamesModelOrItem(f *Failure, model string) bool {
	byCodeAlone := p.profile.Judge(http.StatusOK, []string{f.code}, "")
	return f.repair != 0 || byCodeAlone.Verdict == profile.NoAccess || strings.Contains(f.Message, model)
}

func (p *Provider) summarise(ctx context.Context, r *Request, a Attempt) (*Reply, *Failure) {
	ask, f := Route{Protocol: Responses, Owner: r.asked.Owner}.Parse(r.header, responses.SummaryRequest(r.outline))
	if f != nil {
		return nil, f
	}
	ask.conversation = r.conversation
	reply, f := p.Send(ctx, ask, a)
	if f != nil {
		return nil, f
	}
	body, err := responses.Compaction(r.outline, reply.pending)
	if err != nil {
		f := failf(Unsupported, "%s cannot compact this conversation: %v; try again, or with another model", p.config.Name, err)
		f.Status = reply.call.response.StatusCode // The call was made, and counts as an attempt.
		return nil, reply.spent(f)
	}
	reply.pending = body
	reply.call.target.Omit("compaction")
	return reply, nil
}
