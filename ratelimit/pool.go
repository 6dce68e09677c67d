package ratelimit

import (
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/spillway-gateway/spillway/ratelimit/internal/actor"
	"github.com/spillway-gateway/spillway/ratelimit/internal/affinity"
	"github.com/spillway-gateway/spillway/ratelimit/internal/bucket"
	"github.com/spillway-gateway/spillway/ratelimit/internal/hold"
)

// A Measure is a thing that can be limited.
type Measure = bucket.Measure

// The measures.
const (
	Requests     = bucket.Requests
	Tokens       = bucket.Tokens
	InputTokens  = bucket.InputTokens
	OutputTokens = bucket.OutputTokens
)

// A Window allows Limit of a Measure in each span of Per, and at most Burst at
// once. A zero Burst means Limit.
type Window = bucket.Window

// Limits are what is declared of a scope. The zero value declares nothing.
type Limits struct {
	Windows     []Window
	Concurrency int
}

// Metering is how a provider counts a model's use.
type Metering struct {
	Group            string // models of one group share a limit
	CacheReadsCount  bool
	ChargesOutputCap bool
	Ramps            bool
	CacheTTL         time.Duration // 0 if there is no prompt cache
	LongCacheTTL     time.Duration // for an [Ask] with LongCache; 0 if the provider has no longer lifetime
}

// A Candidate is one key's way to one target.
type Candidate struct {
	Provider, Model string
	Key             string // its name
	KeyID           string // changes with its secret
	Account         string // "key:" and the key's name, if it stands alone
	Limits          Limits // the account's, for the whole model group
	Metering        Metering
	// MissPrice is how many more dollars a million prompt tokens cost when they
	// are not in the cache; 0 if unknown. LongMissPrice is that under the longer lifetime.
	MissPrice, LongMissPrice float64

	// Order and Weight are the target's. A new conversation goes to the lowest
	// order that has room. There, targets share conversations by weight, where 0
	// counts as 1. If none of them has a weight, each key has an equal share.
	Order, Weight int

	// KeyLimits bind this key alone, whatever account it is in.
	KeyLimits Limits
	// ModelLimits are the account's limits that bind Model, but not every model
	// of its group. Any two must be in the same order for every candidate.
	ModelLimits []ModelLimits
	// Mode is a speed or service tier, or "" for the standard one. A mode has
	// cooldowns and learned limits of its own. Declared limits bind all together.
	Mode string
}

// ModelLimits are limits that some of a group's models share.
type ModelLimits struct {
	Name   string // unique in the account
	Limits Limits
	// Counts reports whether a model is one of them. Only [Node.Replay] calls it.
	Counts func(model string) bool
}

// A Pool is the candidates that can serve one model. It belongs to one Node.
type Pool struct {
	members []member
	layout  *affinity.Layout // nil if there are no members
	byHash  map[uint64]*member
	salt    uint64 // keeps apart one conversation's use of different models
	merged  bool
}

// A member is a candidate, with the names that are looked up for each request.
type member struct {
	Candidate
	index int
	hash  uint64 // does not change when the key's account is learned
	group groupID

	*declaration                // of its main scope
	path         []*declaration // every scope that must have room, in order
	pathID       string         // equal for members with the same path

	keyScope    string    // the main scope that the key would have by itself
	key         string    // unique among providers
	accountKeys *[]string // the keys of the pool that share its main scope
	subjects    [hold.Kinds]hold.Subject
}

// NewPool returns a pool. Tickets name its candidates by their index here.
func NewPool(candidates []Candidate) *Pool {
	p := &Pool{members: make([]member, len(candidates)), byHash: map[uint64]*member{}}
	accountKeys := map[string]*[]string{}
	for i, c := range candidates {
		m := &p.members[i]
		*m = newMember(c)
		if accountKeys[m.scope] == nil {
			accountKeys[m.scope] = new([]string)
		}
		m.index = i
		m.accountKeys = accountKeys[m.scope]
		*m.accountKeys = append(*m.accountKeys, m.key)
		p.byHash[m.hash] = m
		p.salt = max(p.salt, xxhash.Sum64String(c.Model))
	}
	if len(candidates) > 0 {
		p.layout = layOut(p.members)
	}
	return p
}

// What the names of clients' and teams' scopes begin with.
const clientScope, teamScope = "client ", "team "

// ClientPool returns a pool that holds a client's own limits. Every token counts
// against them, cached or not.
func ClientPool(client string, limits Limits) *Pool { return policyPool(clientScope+client, limits) }

// TeamPool is like [ClientPool], for a team.
func TeamPool(team string, limits Limits) *Pool { return policyPool(teamScope+team, limits) }

func policyPool(scope string, limits Limits) *Pool {
	d := newDeclaration(scope, limits, actor.Spec{Policy: true})
	m := member{declaration: d, path: []*declaration{d}, pathID: scope, accountKeys: new([]string)}
	m.Metering.CacheReadsCount = true
	members := []member{m}
	return &Pool{members: members, layout: layOut(members), merged: true}
}

func newMember(c Candidate) member {
	// Clients choose model names, and these go into messages.
	c.Model = clip(c.Model)
	c.Metering.Group = clip(c.Metering.Group)
	c.Mode = clip(c.Mode)
	m := member{
		Candidate: c,
		hash:      xxhash.Sum64String(c.Provider + "/" + c.Model + "/" + c.Key),
		keyScope:  c.inMode(c.scopeName("key:" + c.Key)),
		key:       c.keyName(),
	}
	m.path, m.declaration = c.path()
	for _, d := range m.path {
		m.pathID += d.scope + "\n"
	}
	m.subjects = [...]hold.Subject{
		hold.Cooldown:     {Kind: hold.Cooldown, Name: m.scope, Model: c.inMode(c.Metering.Group)},
		hold.NoCredit:     {Kind: hold.NoCredit, Name: c.Provider + "/" + c.Account},
		hold.BadKey:       {Kind: hold.BadKey, Name: m.key},
		hold.NoAccess:     {Kind: hold.NoAccess, Name: m.key, Model: c.Model},
		hold.TargetDown:   {Kind: hold.TargetDown, Name: c.Provider, Model: c.Model},
		hold.ProviderDown: {Kind: hold.ProviderDown, Name: c.Provider},
	}
	return m
}

func (c Candidate) keyName() string { return c.Provider + "/" + c.Key + "/" + c.KeyID }

// clip makes outside text fit for a message, which must be small and UTF-8.
func clip(text string) string {
	const longest = 240
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}
