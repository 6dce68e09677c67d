// Package httpjson writes HTTP replies that are JSON.
package httpjson

import (
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Write answers with a body. It returns an error only if the body cannot be
// encoded, and has then written nothing.
func Write[T any](w http.ResponseWriter, status int, body T, options ...json.Options) error {
	text, err := json.Marshal(body, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), json.JoinOptions(options...))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // fails only if the client has gone
	return nil
}

// WriteError answers with an error, in a shape that the clients of every protocol read.
func WriteError(w http.ResponseWriter, status int, errorType, message string) {
	type detail struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	}
	_ = Write(w, status, struct { // It can be encoded.
		Type  string `json:"type"`
		Error detail `json:"error"`
	}{"error", detail{errorType, message}})
}
