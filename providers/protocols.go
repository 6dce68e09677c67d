package providers

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/chat"
	"github.com/spillway-gateway/spillway/providers/internal/gemini"
	"github.com/spillway-gateway/spillway/providers/internal/messages"
	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/responses"
)

// protocols is every protocol. Those that implement [protocol.Client] are served to clients too.
var protocols = []protocol.Upstream{
	messages.Protocol{},
	chat.Protocol{},
	responses.Protocol{},
	gemini.Protocol{},
}

const usualVersion = "/v1"

// upstreamOf returns the protocol of a name, or nil.
func upstreamOf(name Protocol) protocol.Upstream {
	for _, p := range protocols {
		if p.Spec().Name == string(name) {
			return p
		}
	}
	return nil
}

// clientOf returns the protocol of a name if clients speak it, and otherwise the most common one.
func clientOf(name Protocol) protocol.Client {
	if c, ok := upstreamOf(name).(protocol.Client); ok {
		return c
	}
	return chat.Protocol{}
}

// A Route is a path that clients post requests to.
type Route struct {
	Version   string // such as /v1
	Path      string // below the version; {model} stands for a model's name
	Query     string // of the request's URL, which the caller may set
	Protocol  Protocol
	Operation Operation
	// Owner is for the caller to set before Parse. Without one, stored responses belong to nobody.
	Owner Owner

	model, minimal string
	stream         bool
	stored         *responses.Call
}

// Routes returns the routes of every client protocol.
func Routes() []Route { return slices.Collect(eachRoute) }

func eachRoute(yield func(Route) bool) {
	for _, p := range protocols {
		spec := p.Spec()
		for _, r := range spec.Routes {
			route := Route{
				Version: cmp.Or(spec.Version, usualVersion), Path: r.Path, Protocol: Protocol(spec.Name), Operation: Operation(r.Operation),
				minimal: r.Minimal, stream: r.Stream,
			}
			if !yield(route) {
				return
			}
		}
	}
}

// FindRoute returns the route of a path, given without its version.
func FindRoute(path string) (Route, bool) {
	for r := range eachRoute {
		before, after, names := strings.Cut(r.Path, "{model}")
		if names && len(path) > len(before)+len(after) && strings.HasPrefix(path, before) && strings.HasSuffix(path, after) {
			r.model = path[len(before) : len(path)-len(after)]
		}
		if r.model != "" || r.Path == path {
			return r, true
		}
	}
	return Route{}, false
}

// ProtocolAt guesses the protocol of a client whose path is no route: by a
// protocol's own version in that path, or else by a header.
func ProtocolAt(path string, h http.Header) Protocol {
	for _, p := range protocols {
		if version := p.Spec().Version; version != "" && strings.Contains(path, version+"/") {
			return Protocol(p.Spec().Name)
		}
	}
	for _, p := range protocols {
		if h.Get(p.Spec().Sign) != "" {
			return Protocol(p.Spec().Name)
		}
	}
	return Chat
}

// A Convention is how one protocol uses HTTP, for code that handles requests
// and streams without parsing them.
type Convention struct {
	Version string // what its paths begin with, such as /v1
	// KeyHeader and KeyParameter are where its clients put their key. Both are
	// empty if that is a bearer token or X-Api-Key.
	KeyHeader, KeyParameter string
	KeepAlive               string // the frame that keeps its streams open
}

// Conventions returns those of every protocol.
func Conventions() []Convention {
	var all []Convention
	for _, p := range protocols {
		spec := p.Spec()
		all = append(all, Convention{cmp.Or(spec.Version, usualVersion), spec.KeyHeader, spec.KeyParameter, spec.KeepAlive})
	}
	return all
}

// A Lister writes a list of models, and one entry of it.
type Lister = protocol.Lister

// A Listing is what a list says of a model.
type Listing = protocol.Listing

// ListerOf returns the Lister of a protocol whose list is not like OpenAI's.
func ListerOf(p Protocol) (Lister, bool) {
	lister, ok := clientOf(p).(Lister)
	return lister, ok
}

// Minimal returns the smallest real request for a model, which does not stream.
// It returns nil if the protocol has no such operation.
func Minimal(p Protocol, op Operation, model string) *Request {
	for route := range eachRoute {
		if route.Protocol == p && route.Operation == op && !route.stream {
			route.model = model
			r, _ := route.read(nil, bytes.Replace([]byte(route.minimal), []byte("{model}"), rawjson.Of(model), 1))
			return r
		}
	}
	return nil
}
