package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Kind says what an entry holds. Kinds are stored, so their text is fixed.
type Kind string

// The kinds of entry.
const (
	KindProvider Kind = "provider" // without its keys
	KindKey      Kind = "key"      // named provider/key
	KindModel    Kind = "model"
	KindTeam     Kind = "team"
	KindClient   Kind = "client"
	KindRouting  Kind = "routing" // a single entry, with no name
	KindAdmin    Kind = "admin"   // a single entry: the generated admin token
	KindLearned  Kind = "learned" // named provider/key: the account that replies named
	KindListing  Kind = "listing" // named by provider: its models, as last synced

	KindSSO      Kind = "sso" // a single entry, with no name
	KindWorkload Kind = "workload"
	KindWebhook  Kind = "webhook"
	KindApproval Kind = "approval" // a sign-in on its way to a device

	KindFailedTest Kind = "failed_test" // named provider/key: what its latest test found wrong
)

// Section returns the name under which a file has entries of this kind.
func (k Kind) Section() string {
	if k == KindRouting || k == KindSSO {
		return string(k)
	}
	return string(k) + "s"
}

// An Origin says who last wrote an entry.
type Origin string

// The origins of an entry.
const (
	OriginFile        Origin = "file"
	OriginEnvironment Origin = "environment"
	OriginAPI         Origin = "api"
	OriginGateway     Origin = "gateway" // generated or learned
)

// A Ref names an entry.
type Ref struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name,omitempty"`
}

func (r Ref) String() string {
	if r.Name == "" {
		return string(r.Kind)
	}
	return string(r.Kind) + " " + r.Name
}

// Compare orders refs by kind and then by name.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Kind, other.Kind), cmp.Compare(r.Name, other.Name))
}

// An Entry is the unit in which the catalog is replicated and changed.
type Entry struct {
	Ref
	// Value is JSON, with secrets in the clear. Equal contents give equal text.
	Value  Secret
	Origin Origin
	// Version is the log index of the entry's last write. The store sets it.
	Version uint64
}

// An Edit changes some entries, all together or not at all.
type Edit struct {
	Put    []Entry
	Delete []Ref
	// Expect holds the versions that entries must have. Zero means absent.
	Expect map[Ref]uint64
	// Actor says who made the edit, for the audit trail.
	Actor string
}

// IsEmpty reports whether the edit changes nothing.
func (e Edit) IsEmpty() bool { return len(e.Put)+len(e.Delete) == 0 }

// refs returns the entries that the edit puts or deletes.
func (e Edit) refs() []Ref {
	refs := slices.Clone(e.Delete)
	for _, entry := range e.Put {
		refs = append(refs, entry.Ref)
	}
	return refs
}

// Entries splits the document into entries, ordered by ref. Client keys
// become hashes.
func (d Document) Entries(origin Origin) []Entry {
	var entries []Entry
	for name, p := range d.Providers {
		for _, key := range p.Keys {
			ref := Ref{KindKey, name + "/" + key.Name}
			key.Name = ""
			entries = append(entries, newEntry(ref, key, origin))
		}
		p.Keys = nil
		entries = append(entries, newEntry(Ref{KindProvider, name}, p, origin))
	}
	for name, m := range d.Models {
		entries = append(entries, newEntry(Ref{KindModel, name}, m, origin))
	}
	for name, t := range d.Teams {
		entries = append(entries, newEntry(Ref{KindTeam, name}, t, origin))
	}
	for name, c := range d.Clients {
		if !c.Key.IsZero() {
			c.KeyHash = c.Key.Hash()
			c.Key = Secret{}
		}
		entries = append(entries, newEntry(Ref{KindClient, name}, c, origin))
	}
	if d.Routing != (Routing{}) {
		entries = append(entries, newEntry(Ref{Kind: KindRouting}, d.Routing, origin))
	}
	if d.SSO != nil {
		entries = append(entries, newEntry(Ref{Kind: KindSSO}, *d.SSO, origin))
	}
	for name, w := range d.Workloads {
		entries = append(entries, newEntry(Ref{KindWorkload, name}, w, origin))
	}
	for name, w := range d.Webhooks {
		entries = append(entries, newEntry(Ref{KindWebhook, name}, w, origin))
	}
	sortEntries(entries)
	return entries
}

type admin struct {
	Token Secret `json:"token"`
}

// AdminEntry returns the entry that holds the cluster's admin token.
func AdminEntry(token Secret) Entry {
	return newEntry(Ref{Kind: KindAdmin}, admin{token}, OriginGateway)
}

type learned struct {
	Account string `json:"account"`
	// KeyHash voids the entry when the key's secret is replaced.
	KeyHash string `json:"key_hash"`
}

// LearnedEntry returns the entry that records which of the provider's accounts
// a key was seen to belong to.
func LearnedEntry(provider string, key Key, account string) Entry {
	return newEntry(Ref{KindLearned, provider + "/" + key.Name}, learned{account, key.Secret.Hash()}, OriginGateway)
}

type value interface {
	Provider | Key | Model | Team | Client | Routing | SSO | Workload | Webhook | Approval | admin | learned | listing
}

func newEntry[V value](ref Ref, v V, origin Origin) Entry {
	reveal := json.MarshalFunc(func(s Secret) ([]byte, error) {
		text, _ := jsontext.AppendQuote(nil, s.Reveal()) // mends invalid UTF-8, which is its only error
		return text, nil
	})
	text, err := json.Marshal(v, json.Deterministic(true), json.WithMarshalers(reveal), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(fmt.Sprintf("catalog: %s cannot be encoded: %v", ref, err)) // every value of these types can be
	}
	return Entry{Ref: ref, Value: NewSecret(string(text)), Origin: origin}
}

func sortEntries(entries []Entry) {
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Compare(b.Ref) })
}
