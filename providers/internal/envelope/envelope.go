// Package envelope marks a provider's opaque state with the key that issued it.
//
// Thinking signatures, encrypted reasoning and stored responses are good only
// in the account that made them. Clients replay such strings unchanged, so a
// short prefix lets any node send one back to its issuer and keep it from
// everyone else, with nothing stored. The mark is a label and not a seal: a
// client that forges one only spoils its own request. The id of a stored response
// is also sealed, since it gives access to what another client said.
package envelope

// Kind says what sort of state an envelope holds, and so which protocol can
// take it back. The values live on in clients' saved conversations: add to
// them, but never change one.
type Kind byte

// The kinds of state.
const (
	Signature  Kind = 's' // the signature of a Messages thinking block
	Redacted   Kind = 'x' // the data of a Messages redacted_thinking block
	Encrypted  Kind = 'e' // the encrypted_content of a Responses item
	ResponseID Kind = 'i' // the id of a stored response
	SealedID   Kind = 'r' // the same, which only its [Owner] can use
	Thought    Kind = 'g' // a Gemini thought signature
	Details    Kind = 'd' // the reasoning_details of a Chat message
	Plain      Kind = 'p' // reasoning that came as bare text; the state names its field, if not the usual one
	Summary    Kind = 'c' // a conversation's summary, in base64, in place of a provider's compaction
	Abandoned  Kind = 'a' // no state: the reasoning was cut off, and another attempt followed
)

// Magic begins every mark. A body without it holds no envelope.
const Magic = "spw1_"

const (
	issuerLen = 8
	markLen   = len(Magic) + issuerLen + len("_k_")
	nobody    = "00000000"
)

// An Envelope is state together with its origin.
type Envelope struct {
	Issuer string
	Kind   Kind
	State  string
}

// Mark returns the prefix for an issuer's state. It holds only letters, digits
// and underscores, so it can be spliced in after a JSON string's opening quote.
// An issuer is eight characters of [a-z0-9]; any other is recorded as nobody.
func Mark(issuer string, kind Kind) string {
	if !validIssuer(issuer) {
		issuer = nobody
	}
	return Magic + issuer + "_" + string(rune(kind)) + "_"
}

// String returns the marked state, as a client sees it.
func (e Envelope) String() string { return Mark(e.Issuer, e.Kind) + e.State }

// Open splits marked state. It reports false for a string with no mark, which
// is state of unknown origin. The text between a JSON string's quotes can be
// opened without unescaping it first.
func Open(s string) (Envelope, bool) {
	if len(s) < markLen || s[:len(Magic)] != Magic {
		return Envelope{}, false
	}
	issuer, tail := s[len(Magic):len(Magic)+issuerLen], s[len(Magic)+issuerLen:markLen]
	if !validIssuer(issuer) || tail[0] != '_' || tail[2] != '_' {
		return Envelope{}, false
	}
	return Envelope{Issuer: issuer, Kind: Kind(tail[1]), State: s[markLen:]}, true
}

// Peek returns the issuer and kind of marked state without copying the state.
func Peek(b []byte) (issuer string, kind Kind, ok bool) {
	e, ok := Open(string(b[:min(len(b), markLen)]))
	return e.Issuer, e.Kind, ok
}

// Bound reports whether state of this kind is worth routing back to its issuer.
func (k Kind) Bound() bool { return k != Plain }

func validIssuer(s string) bool {
	for _, c := range []byte(s) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') {
			return false
		}
	}
	return len(s) == issuerLen
}
