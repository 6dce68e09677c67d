package profile

import (
	"strings"
	"sync"
)

// A Rulebook finds the rules of one profile's models, and searches the table once for each.
type Rulebook struct {
	profile string
	mu      sync.Mutex
	found   map[[2]string]Rules // by protocol and model
}

// maxFound bounds a rulebook, since clients can make up the names of models.
const maxFound = 1000

// NewRulebook returns the rulebook of the named profile.
func NewRulebook(profile string) *Rulebook {
	return &Rulebook{profile: profile, found: map[[2]string]Rules{}}
}

// For returns the rules for a model reached by the named protocol. The provider's
// rules come first, then those of the model's family, then what the catalog says.
func (b *Rulebook) For(protocol string, m Model) Rules {
	b.mu.Lock()
	defer b.mu.Unlock()
	r, ok := b.found[[2]string{protocol, m.Name()}]
	if !ok {
		if len(b.found) == maxFound {
			clear(b.found)
		}
		r = b.search(protocol, family(m.Name()))
		b.found[[2]string{protocol, m.Name()}] = r
	}
	r.learn(m)
	return r
}

func (b *Rulebook) search(protocol, id string) (r Rules) {
	for _, row := range ruleTable {
		if row.matches(b.profile, protocol, id) {
			row.set(&r)
		}
	}
	return r
}

func (r *Rules) learn(m Model) {
	if m.MaxOutput > 0 {
		r.MaxOutput = m.MaxOutput
	}
	if r.SharedWindow {
		r.ContextWindow = m.ContextWindow
	}
	if len(m.Efforts) > 0 {
		r.Efforts = m.Efforts
	}
	if m.Reasoning != nil && !*m.Reasoning {
		r.Thinking = ThinkingNone
		r.ThinksByDefault = false
		r.Efforts = nil
	}
	if m.Temperature != nil && !*m.Temperature {
		r.Sampling = SamplingNever
	}
	if m.Vision != nil {
		r.NoVision = !*m.Vision
	}
	if m.ReasoningField != "" && r.Replay != ReplayRefused && r.Thinking != ThinkingObject {
		r.Replay = ReplayRequired
		r.ReplayField = m.ReasoningField
	}
}

// SameModel reports whether two ids are spellings of one model.
func SameModel(a, b string) bool { return a == b || undated(family(a)) == undated(family(b)) }

// undated drops the date and the version that Anthropic and the clouds put after a model's name.
func undated(id string) string {
	id = strings.TrimSuffix(strings.TrimSuffix(id, ":0"), "-v1")
	if at := len(id) - len("-20251001"); at > 0 && (strings.HasPrefix(id[at:], "-20") || strings.HasPrefix(id[at:], "@20")) {
		return id[:at]
	}
	return id
}

// family reduces the many spellings of a model's id to one: it drops the
// vendor and region that resellers put in front, and writes 4.5 as 4-5.
func family(id string) string {
	id = strings.ToLower(id[strings.LastIndexByte(id, '/')+1:])
	for _, vendor := range []string{"anthropic.", "openai."} {
		if _, rest, ok := strings.Cut(id, vendor); ok {
			id = rest
		}
	}
	return strings.ReplaceAll(id, ".", "-")
}
