package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/cluster/internal/address"
	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

// greetTimeout allows for a look-up and the four round trips of a greeting.
const greetTimeout = 2 * time.Second

// A greeting is what came of calling one address of a seed.
type greeting struct {
	seed  string
	addr  string
	group bool // the seed's name stands for several nodes
	self  bool // this very process answered
	hello *clusterpb.HelloResponse
	err   error
}

// hello asks who is at addr.
func (c *Cluster) hello(ctx context.Context, addr string) (*clusterpb.HelloResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	return callAdmission(ctx, c.port, addr, func(client clusterpb.AdmissionClient) (*clusterpb.HelloResponse, error) {
		return client.Hello(ctx, &clusterpb.HelloRequest{NodeId: c.self.Node, ClusterId: c.ID(), Process: c.process, Start: c.start()})
	})
}

// greet calls all the seeds at once. It returns, in their order, a greeting
// for each node that they name.
func (c *Cluster) greet(ctx context.Context, seeds []string) []greeting {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	return slices.Concat(inParallel(seeds, func(seed string) []greeting {
		addrs, err := address.Resolve(ctx, c.config.resolver, seed)
		if err != nil {
			return []greeting{{seed: seed, err: err}}
		}
		group := !address.NamesOne(addrs)
		greetings := inParallel(addrs, func(addr netip.AddrPort) greeting {
			g := greeting{seed: seed, addr: addr.String(), group: group}
			g.hello, g.err = c.hello(ctx, g.addr)
			g.self = g.hello.GetProcess() == c.process
			return g
		})
		if len(greetings) == 2 && !group {
			return mergeFamilies(greetings[0], greetings[1])
		}
		return greetings
	})...)
}

// mergeFamilies takes the greetings of a name that has one IPv4 and one IPv6 address.
// It returns the more telling, or both as a group if two nodes answered.
func mergeFamilies(a, b greeting) []greeting {
	bReached := b.err == nil || errors.Is(b.err, ErrWrongSecret)
	switch {
	case a.err != nil && bReached:
		return []greeting{b}
	case b.err != nil || a.hello.Process == b.hello.Process:
		return []greeting{a}
	}
	a.group = true
	b.group = true
	return []greeting{a, b}
}

// resolveAll returns the addresses of those names that resolve.
func (c *Cluster) resolveAll(ctx context.Context, names []string) []netip.AddrPort {
	byName := inParallel(names, func(name string) []netip.AddrPort {
		addrs, _ := address.Resolve(ctx, c.config.resolver, name)
		return addrs
	})
	var addrs []netip.AddrPort
	for _, addr := range slices.Concat(byName...) {
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

func inParallel[T, R any](items []T, f func(T) R) []R {
	results := make([]R, len(items))
	var calls sync.WaitGroup
	for i, item := range items {
		calls.Go(func() { results[i] = f(item) })
	}
	calls.Wait()
	return results
}

// whyNotFounder returns nil if a new node that got these greetings from its seeds
// should found the cluster: it is the first seed, and every other has said
// that it has no state. Silence is never taken for that answer.
func whyNotFounder(self string, greetings []greeting) error {
	for _, g := range greetings {
		switch {
		case g.err != nil:
			return fmt.Errorf("seed %s: %w", g.seed, g.err)
		case g.hello.ClusterId != "":
			return fmt.Errorf("seed %s has a cluster", g.seed)
		case g.group:
			return fmt.Errorf("seed %s has several addresses, so it can only be joined; to found a cluster, list each node by itself", g.seed)
		case !g.self && g.hello.MayFound && g.hello.NodeId < self:
			// Of two nodes that each come first in their own lists, only one goes ahead.
			return fmt.Errorf("seed %s may be about to found the cluster", g.seed)
		}
	}
	if len(greetings) > 0 && !greetings[0].self {
		return fmt.Errorf("the first seed, %s, has yet to found the cluster", greetings[0].seed)
	}
	return nil
}

// checkSecret fails if this node is the odd one out. One peer with another
// secret may be the one that is wrong, unless it is the first seed.
func checkSecret(greetings []greeting) error {
	var differing []string
	for _, g := range greetings {
		if g.err == nil && !g.self {
			return nil
		}
		if errors.Is(g.err, ErrWrongSecret) {
			differing = append(differing, g.addr)
		}
	}
	firstSeedDiffers := len(differing) == 1 && differing[0] == greetings[0].addr
	if len(differing) > 1 || firstSeedDiffers {
		return fmt.Errorf("%w that of the node at %s: set cluster.secret to what `spillway cluster invite` prints there", ErrWrongSecret, differing[0])
	}
	return nil
}
