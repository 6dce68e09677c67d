package gemini

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/spillway-gateway/spillway/providers/internal/protocol"
	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
)

// A status is a google.rpc.Status.
type status struct {
	Code    int      `json:"code"`
	Message string   `json:"message"`
	Status  string   `json:"status"`
	Details []detail `json:"details,omitempty"`
}

type detail struct {
	Type       string `json:"@type"`
	RetryDelay string `json:"retryDelay"`
}

var statusNames = map[int]string{
	http.StatusBadRequest: "INVALID_ARGUMENT", http.StatusRequestEntityTooLarge: "INVALID_ARGUMENT",
	http.StatusUnauthorized: "UNAUTHENTICATED", http.StatusForbidden: "PERMISSION_DENIED",
	http.StatusNotFound: "NOT_FOUND", http.StatusTooManyRequests: "RESOURCE_EXHAUSTED",
}

// longestWait is the most seconds that Gemini CLI will wait. At more it gives up.
const longestWait = 30

// ErrorBody implements protocol.Client. Gemini CLI reads no header of an error.
func (Protocol) ErrorBody(p protocol.Problem) (int, []byte) {
	s := status{Code: p.Status, Message: p.Message, Status: cmp.Or(statusNames[p.Status], "UNAVAILABLE")}
	switch {
	case p.Wait > 0:
		s.Details = []detail{{"type.googleapis.com/google.rpc.RetryInfo", strconv.Itoa(min(p.Wait, longestWait)) + "s"}}
	case p.Status == http.StatusTooManyRequests:
		s.Message += " (remaining limit: 0)" // Gemini CLI retries any other 429 for minutes.
	case p.Code == "context_length_exceeded":
		s.Message += ". The input token count exceeds the maximum number of tokens allowed." // Google's words
		if p.Agent == "gemini-cli" {                                                         // No error makes it compact.
			s.Message += " Type /compress, and then ask it to go on."
		}
	}
	return p.Status, rawjson.Object{{Name: "error", Value: rawjson.Of(s)}}.Value()
}

// NewEnder implements protocol.Client. The SDKs would take an event for an empty chunk,
// so the error is bare JSON, as at Google. No blank line follows it: the SDK for
// JavaScript sees it only in a read of its own, and otherwise fails on what is left over.
func (g Protocol) NewEnder() protocol.Ender {
	return protocol.EnderFunc(func(p protocol.Problem) []byte {
		_, body := g.ErrorBody(p)
		return append(body, '\n')
	})
}
