package demo

import (
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/providers/simulator"
)

// A lab is a simulated provider, and the faults that it has been given.
type lab struct {
	*simulator.Simulator
	name, url string
	keys      []key
	// settings are more lines of its provider's configuration.
	settings []string

	mu        sync.Mutex
	throttled map[string]time.Time // until when, by key
	refused   map[string]func()    // what has each accepted again, by key
	restore   func()               // set while it is down
}

// A key has an account of its own.
type key struct{ name, account, team string }

func newLabs() []*lab {
	openAI := newLab("openai", simulator.OpenAI, simulator.Limits{RPM: 180, Burst: 10, TPM: 2_000_000}, 450, 8,
		key{"main", "acme", ""}, key{"overflow", "acme-2", ""})
	openAI.settings = []string{"targets: {gpt-5.5: {order: 2}}"}
	// This is committed capacity: it is cheaper, and fills first.
	reserved := newLab("reserved", simulator.OpenAI, simulator.Limits{RPM: 60, Burst: 10}, 300, 6, key{"main", "acme", ""})
	reserved.settings = []string{"profile: openai", "targets: {gpt-5.5: {price: {input: 2, output: 12, cache_read: 0.2}}}"}
	return []*lab{
		newLab("anthropic", simulator.Anthropic, simulator.Limits{RPM: 120, Burst: 10, InputTPM: 400_000, OutputTPM: 80_000}, 600, 11,
			key{"main", "acme", ""}, key{"overflow", "acme-2", ""}, key{"research", "acme-labs", "research"}),
		openAI,
		newLab("google", simulator.Google, simulator.Limits{RPM: 300}, 350, 5, key{"main", "acme", ""}),
		reserved,
	}
}

// newLab takes the milliseconds before a reply, and for each of its tokens.
func newLab(name string, provider simulator.Provider, limits simulator.Limits, latency, pace int, keys ...key) *lab {
	l := &lab{name: name, keys: keys, throttled: map[string]time.Time{}, refused: map[string]func(){}}
	config := simulator.Config{
		Provider: provider, Limits: limits,
		Models: []simulator.Model{{Words: 90, Latency: time.Duration(latency) * time.Millisecond, Pace: time.Duration(pace) * time.Millisecond}},
	}
	for _, k := range keys {
		config.Accounts = append(config.Accounts, simulator.Account{Name: k.account, Keys: []string{l.secret(k.name)}})
	}
	l.Simulator = simulator.New(config)
	return l
}

func (l *lab) secret(key string) string { return "simulated-" + l.name + "-" + key }

const throttleFor = 30 * time.Second

func (l *lab) throttle(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Inject(simulator.Fault{Kind: simulator.Throttle, Key: l.secret(key), For: throttleFor})
	l.throttled[key] = time.Now().Add(throttleFor)
}

func (l *lab) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case down && l.restore == nil:
		l.restore = l.Inject(simulator.Fault{Kind: simulator.Overload})
	case !down && l.restore != nil:
		l.restore()
		l.restore = nil
	}
}

func (l *lab) setRefused(key string, refused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch accept := l.refused[key]; {
	case refused && accept == nil:
		l.refused[key] = l.Inject(simulator.Fault{Kind: simulator.Revoke, Key: l.secret(key)})
	case !refused && accept != nil:
		accept()
		delete(l.refused, key)
	}
}

// cutNext drops the connection of the next reply halfway.
func (l *lab) cutNext() { l.Inject(simulator.Fault{Kind: simulator.Cut, Count: 1}) }

// describe adds the lab and its keys to a state.
func (l *lab) describe(s *State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.Providers = append(s.Providers, Target{l.name, l.restore != nil})
	for _, k := range l.keys {
		id := l.name + "/" + k.name
		s.Keys = append(s.Keys, Target{id, time.Now().Before(l.throttled[k.name])})
		s.Secrets = append(s.Secrets, Target{id, l.refused[k.name] != nil})
	}
}
