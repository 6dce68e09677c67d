package protocol

import (
	"errors"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/envelope"
	"github.com/spillway-gateway/spillway/providers/internal/fit"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/sse"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// A Reader reads a provider's reply into a [Reading]. Its methods return what a
// client of the same protocol should get: the same, with reasoning state marked.
//
// An error is a [Fault], or ErrWhole, or else says that the reply cannot be
// translated. A reply that passes through goes on after an error of that last kind.
type Reader interface {
	// Event reads one event. What it returns has no data if it is not worth passing on.
	Event(sse.Event) (sse.Event, error)
	// Whole reads a reply that is one JSON object.
	Whole(body []byte) ([]byte, error)
	// End appends to a complete stream the closing events that it has not had.
	End(out []byte) []byte
}

// ErrWhole is returned for an event that is a whole reply.
var ErrWhole = errors.New("a whole reply in a stream")

// A Fault is an error that a provider put inside a success, as an error body.
type Fault []byte

func (f Fault) Error() string { return string(f) }

func fault(code, message string) Fault {
	return Fault(rawjson.Of(map[string]string{"code": code, "message": message}))
}

// StoppedBy returns the fault of a reply whose stop reason means that the provider gave up.
func StoppedBy(reason string) Fault {
	return fault(reason, "the model stopped with the reason "+reason)
}

// Lacking returns the fault of a body that is no reply of the protocol.
func Lacking(member string) Fault {
	return fault("", "the reply has no "+member+"; check the provider's base_url and protocol")
}

// A Head is the members by which any event or reply may turn out to be something else.
type Head struct {
	Type   string        `json:"type"`
	Object string        `json:"object"`
	Error  rawjson.Value `json:"error"`
	Base   struct {
		Code int `json:"status_code"`
	} `json:"base_resp"` // MiniMax
}

// Failed reports whether it is an error.
func (h *Head) Failed() bool {
	hasError := rawjson.Filled(h.Error) && h.Error.Kind() != 'f'
	return hasError || h.Type == "error" || h.Object == "error" || h.Base.Code != 0
}

// KeepAlive reports whether an event's name or type is that of a keep-alive.
func KeepAlive(name string) bool { return name == "ping" || name == "keepalive" }

// A Reading is what is known of one reply. Its Discard is set if the reply passes through.
type Reading struct {
	turn.Sequencer
	Request *Request
	Target  *fit.Target
	Taken   fit.Taken // the call ids in the request, if it passed through
	Run     Run       // zero unless the reply shows a background response
}

// Mark puts the issuer's mark on a string member of a reply that passes through, and reports whether it did.
func (r *Reading) Mark(o *rawjson.Object, name string, kind envelope.Kind) bool {
	v := o.Get(name)
	if !r.Discard || r.Target.Issuer == "" || v.Kind() != '"' || !rawjson.Filled(v) {
		return false
	}
	o.Set(name, append([]byte(`"`+envelope.Mark(r.Target.Issuer, kind)), v[1:]...))
	return true
}

// Skip notes a part of the reply, of the given type, that only its own protocol can carry.
func (r *Reading) Skip(partType string) {
	r.Begun = true
	r.Target.Note("reply."+partType, !r.Discard)
}

// Edited returns a JSON object after an edit: the same bytes, if that changed nothing.
func Edited(data []byte, edit rawjson.Edit) []byte {
	if o := rawjson.ParseObject(data); edit(&o) {
		return o.Value()
	}
	return data
}

// Charge reads what any protocol's usage object may say beside its tokens: the
// uses of hosted tools, and the cost in the provider's own reckoning.
func (r *Reading) Charge(usage rawjson.Object) {
	for _, m := range slices.Concat(usage.Object("server_tool_use"), usage.Object("server_tool_use_details")) {
		if tool, ok := strings.CutSuffix(m.Name, "_requests"); ok {
			n, _ := rawjson.Number(m.Value)
			r.Extras.CountTool(tool, int64(n))
		}
	}
	const ticksPerDollar = 1e10
	if ticks, ok := rawjson.Number(usage.Get("cost_in_usd_ticks")); ok && ticks >= 0 { // xAI
		r.Extras.StatedCost = new(ticks / ticksPerDollar)
	}
	// Only OpenRouter's cost is known to be in dollars. With the customer's own key, it is only its fee.
	ownKey := usage.Get("is_byok")
	if cost, ok := rawjson.Number(usage.Get("cost")); ok && cost >= 0 && (r.Target.StatesCost || ownKey != nil) {
		if upstream, ok := rawjson.Number(usage.Object("cost_details").Get("upstream_inference_cost")); ok && ownKey.Kind() == 't' {
			cost += upstream
		}
		r.Extras.StatedCost = &cost
	}
}
