package pool

import (
	"context"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/sleep"
	"github.com/spillway-gateway/spillway/providers"
)

// A learnedAccount is the account that a reply named for a key.
type learnedAccount struct {
	key     *Key
	account string
}

func (l learnedAccount) isNewTo(c *catalog.Catalog) bool {
	return c.LearnedAccount(l.key.Provider, l.key.entry) != l.account
}

const (
	maxUnrecorded = 256
	// recordPause spaces out commits, each of which rebuilds every node's table.
	recordPause = 200 * time.Millisecond
)

// learn notes the account that a reply named, if that is news. It never waits:
// what is dropped comes again with the key's next reply.
func (p *Pool) learn(k *Key, report providers.Report) {
	l := learnedAccount{k, report.Account}
	if l.account == "" || k.entry.Secret.IsZero() || !l.isNewTo(k.table.Catalog) {
		return
	}
	select {
	case p.learned <- l:
	default:
	}
}

// Run commits what replies reveal of keys, until ctx ends.
func (p *Pool) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-p.learned:
			p.record(ctx, first)
		case k := <-p.answered:
			if !p.forgetFailedTest(ctx, k) {
				continue
			}
		}
		sleep.For(ctx, recordPause)
	}
}

// record commits one account together with those queued behind it.
func (p *Pool) record(ctx context.Context, first learnedAccount) {
	byKey := map[string]learnedAccount{first.key.ID: first}
	for range len(p.learned) {
		l := <-p.learned
		byKey[l.key.ID] = l
	}
	c := p.cluster.Catalog()
	edit := catalog.Edit{Actor: string(catalog.OriginGateway)}
	for _, l := range byKey {
		if l.isNewTo(c) {
			edit.Put = append(edit.Put, catalog.LearnedEntry(l.key.Provider, l.key.entry, l.account))
		}
	}
	if edit.IsEmpty() {
		return
	}
	if err := p.cluster.Apply(ctx, edit); err != nil {
		p.log.Debug("learned accounts were not recorded", "error", err)
	}
}
