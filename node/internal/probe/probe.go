// Package probe makes the gateway's own requests.
//
// One request can draw a 403 or a 500 by what it holds, so such a failure is only
// suspected. A probe is the smallest request that the same key could make of the
// same model. If it fails alike, the key or the provider is at fault, and quota
// holds it back for everyone. Probes also find out when an outage has ended.
//
// A probe takes quota as any request does, and has a row in the ledger under the
// client [ledger.Gateway].
package probe

import (
	"context"
	"fmt"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/spillway-gateway/spillway/cluster"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/pool"
	"github.com/spillway-gateway/spillway/node/internal/quota"
	"github.com/spillway-gateway/spillway/providers"
)

// A Bus reaches the other nodes, at most once.
type Bus interface {
	Publish(subject string, data []byte)
	Subscribe(subject string, handle func(data []byte))
}

// A Cluster is a bus that knows this node's name.
type Cluster interface {
	Bus
	Self() cluster.Member
}

// Config holds a Prober's parts. All are needed.
type Config struct {
	Cluster Cluster
	Pool    *pool.Pool
	Quota   *quota.Service
	// Record takes each probe's row. It must not block.
	Record func(*ledger.Row)
}

// A Prober sends probes. Its methods are safe for concurrent use.
type Prober struct {
	config   Config
	schedule *schedule
	// unreached holds, by provider, the latest call that could not connect to it.
	unreached sync.Map
	// served holds, by provider, the latest target that has answered a client.
	served sync.Map
}

// New returns a prober. The cluster must not have started.
func New(c Config) *Prober {
	p := &Prober{config: c}
	p.schedule = newSchedule(c.Cluster, p.confirm)
	return p
}

// Run watches for the end of outages until ctx ends, and then waits for the
// probes that are under way.
func (p *Prober) Run(ctx context.Context) {
	defer p.schedule.close()
	p.watchOutages(ctx)
}

// A Call is a request that failed, without its content.
type Call struct {
	pool.Candidate
	Protocol  providers.Protocol
	Operation providers.Operation
	// These are as in [pool.Options].
	Region, Via string
	Failure     *providers.Failure

	// stalled is set if it missed a deadline, so that a probe may be slow to fail too.
	stalled bool
}

// outage reports whether the failure is the target's, and not a key's or an account's.
func (c Call) outage() bool { return c.Failure.Class == providers.Unavailable }

// subject names the calls that one probe speaks for.
func (c Call) subject() subjectID {
	name := fmt.Sprintf("%q %s %d %q", c.Target.ID, c.Protocol, c.Operation, c.Region)
	if !c.outage() {
		name += " " + c.Key.ID
	}
	return subjectID{provider: c.Key.Provider, name: name}
}

// refusal is a hash of the provider's words. It is 0 for an outage, since the same
// words come from a passing fault and from a lasting one.
func (c Call) refusal() uint64 {
	if c.outage() {
		return 0
	}
	return xxhash.Sum64String(fmt.Sprint(c.Failure.Status, c.Failure.Message))
}

// Evidence returns the failure that quota is to be told of: the call's own, or in
// place of a suspected outage that of a probe which has only just failed alike.
func (p *Prober) Evidence(c Call) *providers.Failure {
	if !c.Failure.Suspected || !c.outage() {
		return c.Failure
	}
	reason, ok := p.schedule.failedLately(c.subject())
	if !ok {
		return c.Failure
	}
	return &providers.Failure{Class: providers.Unavailable, Message: reason}
}

// Check has a suspected failure looked into, and does not wait. For any other it
// returns nil.
func (p *Prober) Check(c Call) *Inquiry {
	if c.Failure.Class == providers.Unreachable {
		p.unreached.Store(c.Key.Provider, c)
	}
	if !c.Failure.Suspected {
		return nil
	}
	c.stalled = c.Failure.Stalled()
	return p.schedule.inquire(c.subject(), c.refusal(), c)
}
