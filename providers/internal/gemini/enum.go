package gemini

import (
	"fmt"

	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/turn"
)

// A request of the type text/x.enum is answered with one of its schema's values, bare.
// No other protocol has that, so the model is asked for an object that holds the value.
const (
	enumType   = "text/x.enum"
	enumMember = "value"
)

func enumFormat(schema rawjson.Value) (turn.Format, error) {
	if !rawjson.Filled(rawjson.ParseObject(schema).Get("enum")) {
		return turn.Format{}, turn.Invalid("the responseMimeType %s needs a responseSchema with an enum", enumType)
	}
	wrapped := fmt.Appendf(nil, `{"type":"object","properties":{%q:%s},"required":[%[1]q],"additionalProperties":false}`, enumMember, []byte(schema))
	return turn.Format{JSON: true, Schema: wrapped, Strict: true}, nil
}

// bareValue returns the value in a reply to an [enumFormat]. Any other reply stays as it is.
func bareValue(text string) string {
	if reply := rawjson.Value(text); rawjson.IsObject(reply) {
		if value := rawjson.ParseObject(reply).Get(enumMember); value != nil {
			return rawjson.Loose(value)
		}
	}
	return text
}
