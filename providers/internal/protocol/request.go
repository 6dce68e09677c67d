package protocol

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/scan"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// A Request is what a client asks for, apart from the prompt. It holds no part of the body.
type Request struct {
	Operation Operation
	Route     string // the Path of the route that it came by
	Query     string // of its URL
	Model     string
	Stream    bool
	Agent     string
	Owner     envelope.Owner

	MaxOutput     int64
	Choices       int64
	Mode          string // a speed or a service tier, in the client's words
	Effort        string // of reasoning, in the client's words
	Budget        int64  // of tokens for reasoning
	WantsUsage    bool   // it has asked for usage in a stream that has none by default
	HidesThoughts bool   // the model's reasoning is not to be shown
	BareValue     bool   // the reply is to be one of an enum's values, and not JSON
	Stored        bool   // the provider will keep the reply, under its id
	Holder        string // the issuer of a stored reply that it continues
	Continues     bool   // some of its history is known only to the provider
	Detached      bool   // the provider is to run it in the background
	// Previous is the client's id for the reply that it continues. PreviousAtProvider
	// is the provider's, if that differs.
	Previous, PreviousAtProvider string
}

// A Field is a rule for one member of a body.
type Field struct {
	Name     string
	Kinds    string // the first bytes that its value may have, with 0 for a number
	Want     string // the same in words
	Required bool
}

// Number returns the rule for a field that holds a number.
func Number(name string, required bool) Field { return Field{name, "0", "a number", required} }

// Read checks the given fields, and reads those that name the model and ask for a stream.
func (r *Request) Read(o *scan.Outline, fields ...Field) error {
	r.Model = o.Fields.Text("model")
	r.Stream = r.Operation == Generate && o.Get("stream").Kind() == 't'
	return Check(o, slices.Concat(
		[]Field{{"model", `"`, "a string that names a model", true}},
		fields,
		[]Field{{"stream", "tf", "true or false", false}, {"stream_options", "{", "an object", false}, {"tools", "[", "an array", false}},
	)...)
}

// Check returns the first fault in some fields. A list of messages must not be empty.
func Check(o *scan.Outline, fields ...Field) error {
	for _, f := range fields {
		var message string
		switch v := o.Get(f.Name); {
		case !rawjson.Present(v) && f.Required:
			message = fmt.Sprintf("the request lacks the field %q, which must be %s", f.Name, f.Want)
		case rawjson.Present(v) && !strings.ContainsRune(f.Kinds, rune(v.Kind())):
			message = fmt.Sprintf("the field %q must be %s", f.Name, f.Want)
		case f.Required && f.Kinds == "[" && !rawjson.Filled(v):
			message = fmt.Sprintf("the field %q must hold at least one message", f.Name)
		default:
			continue
		}
		return &turn.Error{Message: message, Param: f.Name}
	}
	return nil
}
