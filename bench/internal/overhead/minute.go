package overhead

import (
	"context"
	"time"

	"github.com/spillway-gateway/spillway/bench/internal/figure"
)

// compareOverAMinute measures Spillway against itself. The entries take turns for
// as long as a node puts off summing its ledger's journal. A median of rounds would
// leave that work out, so each is charged all that it uses, during the other's turns too.
func (r *Rig) compareOverAMinute(ctx context.Context, entries ...entry) ([]figure.Row, error) {
	r.upstream.manner.Store(&manner{whole: true})
	turn := r.scaled(time.Minute / time.Duration(rounds*len(entries)))
	round := func(e entry) workload {
		return workload{request: e.request, clients: busyClients, duration: turn}
	}
	began := make([]footprint, len(entries))
	for i, e := range entries {
		_, err := r.apply(ctx, e.Gateway, round(e)) // to warm up
		if err == nil {
			began[i], err = e.settled(ctx)
		}
		if err != nil {
			return nil, e.blame(err)
		}
	}

	sums := make([]run, len(entries))
	for range rounds {
		for i, e := range entries {
			result, err := r.apply(ctx, e.Gateway, round(e))
			if err != nil {
				return nil, e.blame(err)
			}
			sums[i].requests += result.requests
			sums[i].elapsed += result.elapsed
		}
	}

	rows := make([]figure.Row, len(entries))
	for i, e := range entries {
		ended, err := e.settled(ctx)
		if err != nil {
			return nil, e.blame(err)
		}
		sums[i].cpu = ended.cpu - began[i].cpu
		sums[i].memory = ended.memory
		rows[i] = rowOf(e.Name, sums[i:i+1], 0)
		rows[i].Multiple = rows[i].CPU / rows[0].CPU
	}
	if r.Profiles != "" {
		return rows, r.profileCPU(ctx, entries[1].Gateway, round(entries[1]))
	}
	return rows, nil
}

// settled returns a gateway's footprint once it has done all that it had put off.
func (g *Gateway) settled(ctx context.Context) (footprint, error) {
	if _, err := g.settle(ctx); err != nil {
		return footprint{}, err
	}
	return g.footprint()
}
