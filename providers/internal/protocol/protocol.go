// Package protocol says what the gateway needs of a wire protocol. Each protocol
// has one package that implements [Upstream] and, if clients speak it, [Client].
// Package providers lists those in one table, and never asks which one it has.
package protocol

import (
	"net/http"
	"regexp"

	"github.com/spillway-gateway/spillway/providers/internal/fit"
	"github.com/spillway-gateway/spillway/providers/internal/profile"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/scan"
	"github.com/spillway-gateway/spillway/providers/internal/splice"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// An Operation is what a call asks of a provider. All but the last have the values of providers.Operation.
type Operation uint8

// The operations.
const (
	Generate Operation = iota
	CountTokens
	Embed
	Compact
	Stored
	ListModels
)

// An Upstream is a protocol as a provider speaks it.
type Upstream interface {
	Spec() *Spec
	// Base returns the path below which a site has the protocol's routes.
	Base(Site) string
	// Path returns where an operation is below the base, with any query, or "" if the provider has no such route.
	Path(op Operation, model string, stream bool, p *profile.Profile) string
	// Dress completes a call's headers, which hold the client's and over those the
	// operator's. It returns the header that takes the key, or "" for a bearer token.
	Dress(h, client http.Header, p *profile.Profile) (keyHeader string)
	// AppendRequest appends a request that has been fitted to the target.
	AppendRequest(dst []byte, r *turn.Request, t *fit.Target) []byte
	// NewReader returns the reader of one reply, whether that is translated or passes through.
	NewReader(*Reading) Reader
}

// A Client is a protocol that clients speak too.
type Client interface {
	Upstream
	// Read checks a body and notes what it asks for. It refuses only what no provider would take.
	Read(*scan.Outline, *Request) error
	// Passes reports whether Conform is enough to make a body acceptable to the target.
	Passes(fields rawjson.Object, t *fit.Target) bool
	// Conform edits a request that passes through.
	Conform(*fit.Editor, *Request) error
	// DecodeRequest reads a request that is to be translated.
	DecodeRequest(body []byte) (*turn.Request, error)
	// NewEncoder returns the writer of one translated reply.
	NewEncoder(*Request) Encoder
	// ErrorBody words an error that is sent in place of a reply.
	ErrorBody(Problem) (status int, body []byte)
	// NewEnder returns what can end one stream in failure.
	NewEnder() Ender
	// Joinable reports whether the reply to a body may be made of two attempts.
	Joinable(fields rawjson.Object) bool
	// NewJoiner returns what can carry one stream on after a break.
	NewJoiner(*Request) splice.Joiner
	// DropAbandoned takes out of a body's history the attempts that a Joiner closed.
	DropAbandoned(fields *rawjson.Object) (dropped bool)
}

// A Spec is the plain facts about a protocol.
type Spec struct {
	Name string
	fit.Traits

	Route               string         // how a base URL ends if it was written with the protocol's main route
	OwnBase             *regexp.Regexp // matches the path of a base that has only this protocol; may be nil
	LooseBase           bool           // servers differ on whether /v1 follows a base that has no version
	NoEmbeddings        bool           // a base that is pinned to it has no route for them
	PageSize, PageAfter string         // how a query asks for a long page of models, and the parameter for the next
	ModeField           string         // of a request, that asks for a speed or a service tier
	CountField          string         // of a token count's reply
	CountMembers        string         // the rest of that reply, as JSON with a comma in front

	// Unasked are the dotted paths of fields that the gateway adds of its own accord,
	// and Optional of others that only tune the reply. One that is refused is left out.
	Unasked, Optional []string

	// The rest concerns clients.

	Version   string // what the paths of its routes begin with, if not /v1
	Routes    []Route
	Syntax    scan.Syntax
	Sign      string // a header that only its clients send
	Headers   string // the start of the names of its own headers, which pass through
	KeepAlive string // the one frame that all of its clients take as a sign of life

	// KeyHeader and KeyParameter are where its clients put their key, if that is
	// neither a bearer token nor X-Api-Key. The header's name is in canonical form,
	// and a parameter needs a header too.
	KeyHeader, KeyParameter string
}

// A Route is a path that clients post to.
type Route struct {
	Path      string // without its version; {model} stands for the model's name
	Operation Operation
	Stream    bool   // the path itself asks for a stream
	Minimal   string // the smallest body, in which {model} stands for that name as JSON
}

// A Site is a provider's base URL.
type Site struct {
	Path     string
	Profile  *profile.Profile
	Standard bool // it has no path, and the profile's own apply
	Pinned   bool // it was given for this protocol alone
}

// An Encoder writes a translated reply for a client.
type Encoder interface {
	// Event appends the frames for one step of the reply.
	Event(out []byte, r *turn.Reply, e turn.Event) []byte
	// Whole returns a reply that is not streamed.
	Whole(r *turn.Reply) []byte
}

// An Echoer is an Encoder whose replies repeat some of the request.
type Echoer interface {
	// Echo comes before the first event. It must keep no part of the fields.
	Echo(request rawjson.Object)
}

// A Problem is a failure as a client is to hear of it.
type Problem struct {
	Status               int
	Code, Param, Message string // in OpenAI's terms
	OwnCode              string // the provider's name for a fault of the request
	ProviderStatus       int
	Agent                string // that is being told

	Wait         int  // in seconds; 0 unless it is a rate limit
	Passing      bool // another try may succeed
	Overloaded   bool // it is the gateway that has no room
	InRequest    bool // the request is at fault, and not for its size
	BeyondRepair bool // and its sender cannot mend it
}

// An Ender follows a client's stream, so that it can end it in step.
type Ender interface {
	// Sent notes some whole events.
	Sent(events []byte)
	// Fail returns the last event. A problem that may pass is worded in the one
	// way that all of the protocol's agents retry.
	Fail(Problem) []byte
}

// EnderFunc is the Ender of a protocol in which an error does not depend on what came before.
type EnderFunc func(Problem) []byte

// Sent implements Ender.
func (EnderFunc) Sent([]byte) {}

// Fail implements Ender.
func (f EnderFunc) Fail(p Problem) []byte { return f(p) }
