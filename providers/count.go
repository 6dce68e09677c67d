package providers

import (
	"context"
	"fmt"

	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
)

// Estimate answers a CountTokens request locally.
func Estimate(r *Request) *Reply { return countReply(r, r.InputTokens()) }

func countReply(r *Request, tokens int64) *Reply {
	spec := r.client.Spec()
	return &Reply{pending: fmt.Appendf(nil, `{%q:%d%s}`, spec.CountField, tokens, spec.CountMembers), ended: true}
}

// count asks the target's counter, and estimates if it has none.
func (p *Provider) count(ctx context.Context, r *Request, a Attempt, t *target) (*Reply, *Failure) {
	if t.upstream.Path(protocol.CountTokens, t.Model, false, &p.profile) == "" {
		return Estimate(r), nil
	}
	o, f := p.prepare(r, a, t)
	if f != nil {
		return Estimate(r), nil
	}
	defer o.release(r)
	body, report, f := p.fetch(ctx, o)
	if f != nil {
		// A refusal is the client's business only if the body was the client's.
		refusedOurs := f.Class == Invalid && o.restorer != nil
		if lacksOperation(f) || f.repair != 0 || f.Class == Overflow || refusedOurs {
			return Estimate(r), nil
		}
		f.Report.Limits = nil
		return nil, f
	}
	tokens, _ := rawjson.Number(rawjson.ParseObject(body).Get(t.upstream.Spec().CountField))
	if tokens < 1 || !rawjson.IsObject(body) {
		return Estimate(r), nil
	}
	reply := countReply(r, int64(tokens))
	if t.Native {
		reply.pending = body
	}
	reply.report.Account = report.Account // The counter's limits are not the model's.
	return reply, nil
}
