package gemini

import (
	"bytes"
	"encoding/base64"
	"errors"
	"maps"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
	"github.com/spillway-gateway/spillway/providers/internal/scan"
)

// Google reads JSON by the rules of protobuf, and clients use all of the freedom that
// gives: a name may be in snake case, a list of one may be its element, a number may
// be quoted, an integer may be written as 1.0 or 1e3, an enum's value may be given by its
// number, and bytes may be in either alphabet of base64.

// snake returns a name in snake case.
func snake(name string) string {
	var out strings.Builder
	for _, c := range name {
		if unicode.IsUpper(c) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(c))
	}
	return out.String()
}

func bothCases(uses map[string]scan.Use) map[string]scan.Use {
	both := maps.Clone(uses)
	for name, use := range uses {
		both[snake(name)] = use
	}
	return both
}

// spelled returns a name in the case in which an object has it.
func spelled(o rawjson.Object, name string) string {
	for _, m := range o {
		if strings.Contains(m.Name, "_") && m.Name == snake(name) {
			return m.Name
		}
	}
	return name
}

func get(o rawjson.Object, name string) rawjson.Value { return o.Get(spelled(o, name)) }

func configOf(fields rawjson.Object) rawjson.Object {
	return rawjson.ParseObject(get(fields, "generationConfig"))
}

// number returns a number without any quotes, and nil for another value.
func number(v rawjson.Value) rawjson.Value {
	if bare := rawjson.Value(bytes.Trim(v, `"`)); bare.Kind() == '0' && bare.IsValid() {
		return bare
	}
	return nil
}

// count returns a member's value, or 0 if it is not a positive number.
func count(o rawjson.Object, name string) int64 {
	n, _ := rawjson.Number(number(get(o, name)))
	return int64(min(max(n, 0), 1<<40))
}

// An integer is a whole number in any of its spellings.
type integer int

var errWrongType = errors.New("wrong type")

// UnmarshalJSON implements json.Unmarshaler.
func (i *integer) UnmarshalJSON(v []byte) error {
	n, ok := rawjson.Number(number(v))
	if rawjson.Present(v) && (!ok || n != math.Trunc(n) || math.Abs(n) > 1<<53) {
		return errWrongType
	}
	*i = integer(n)
	return nil
}

// An enum is the name of a value, or its number.
type enum string

// The names of values, by their numbers. Google has published none for thinking
// levels, service tiers and the types of responseFormat.
var (
	typeNames     = []string{"", "string", "number", "integer", "boolean", "array", "object", "null"}
	modeNames     = []string{"", "auto", "any", "none", "validated"}
	modalityNames = []string{"", "text", "image", "audio"}
)

func enumOf(v rawjson.Value) enum {
	if v.Kind() == '0' {
		return enum(v)
	}
	return enum(rawjson.String(v))
}

// UnmarshalJSON implements json.Unmarshaler.
func (e *enum) UnmarshalJSON(v []byte) error {
	if kind := rawjson.Value(v).Kind(); kind != '"' && kind != '0' && kind != 'n' {
		return errWrongType
	}
	*e = enumOf(v)
	return nil
}

// word returns the value's name in lower case and without its prefix, or "" if it is
// unspecified. A number that is not among the names stays a number.
func (e enum) word(prefix string, names ...string) string {
	switch n, err := strconv.Atoi(string(e)); {
	case err != nil:
		return strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(string(e)), prefix), "unspecified")
	case n == 0:
		return ""
	case n > 0 && n < len(names):
		return names[n]
	}
	return string(e)
}

// elements returns those of a list, which may be one element in place of it.
func elements(v rawjson.Value) []rawjson.Value {
	if v.Kind() != '[' && rawjson.Present(v) {
		return []rawjson.Value{v}
	}
	return rawjson.ParseArray(v)
}

// standardBase64 returns base64 in the standard alphabet, and padded.
func standardBase64(data string) string {
	data = strings.ReplaceAll(strings.ReplaceAll(data, "-", "+"), "_", "/")
	if missing := -len(data) & 3; !strings.HasSuffix(data, "=") {
		data += strings.Repeat(string(base64.StdPadding), missing)
	}
	return data
}

// A list is an array, or one element in place of it.
type list[T any] []T

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *list[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind := dec.PeekKind(); kind == '[' || kind == 'n' {
		return json.UnmarshalDecode(dec, (*[]T)(l))
	}
	*l = make([]T, 1)
	return json.UnmarshalDecode(dec, &(*l)[0])
}
