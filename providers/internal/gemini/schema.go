package gemini

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
)

// eitherSchema returns, as JSON Schema, the schema that a request gives in one form or the other, or nil.
func eitherSchema(plain, openAPI rawjson.Value) rawjson.Value {
	switch {
	case rawjson.Present(plain):
		return plain
	case !rawjson.Present(openAPI):
		return nil
	case rawjson.TooDeep(openAPI):
		return openAPI // It is refused when the request is fitted.
	}
	return fromOpenAPI(openAPI)
}

// bounds are the keywords that hold numbers.
var bounds = []string{"minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"}

// fromOpenAPI restates Google's own Schema type as JSON Schema.
func fromOpenAPI(v rawjson.Value) rawjson.Value {
	in := rawjson.ParseObject(v)
	if in == nil {
		return v
	}
	for i := range in {
		in[i].Name = camel(in[i].Name)
	}
	kind := enumOf(in.Get("type")).word("type_", typeNames...)
	nullable := in.Get("nullable").Kind() == 't'
	var out rawjson.Object
	for _, m := range in {
		switch name, value := m.Name, m.Value; {
		case name == "nullable", name == "propertyOrdering", name == "format" && rawjson.String(value) == "enum":
		case name == "type" && enumOf(value) != "":
			if nullable && kind != "" {
				out.Set(name, rawjson.Of([]string{kind, "null"}))
			} else if kind != "" {
				out.SetText(name, kind)
			}
		case name == "example":
			out.Set("examples", rawjson.Array([]rawjson.Value{value}))
		case name == "items":
			out.Set(name, fromOpenAPI(value))
		case name == "anyOf":
			out.Set(name, eachOf(value, fromOpenAPI, nullable, `{"type":"null"}`))
		case name == "enum" && (kind == "integer" || kind == "number"):
			out.Set(name, eachOf(value, unquoted, nullable, "null"))
		case name == "enum":
			out.Set(name, eachOf(value, rawjson.Value.Clone, nullable, "null"))
		case name == "required":
			out.Set(name, rawjson.Array(elements(value)))
		case name == "properties":
			out.Set(name, properties(value, elements(in.Get("propertyOrdering"))))
		case slices.Contains(bounds, name):
			out.Set(name, unquoted(value))
		default:
			out.Set(name, value)
		}
	}
	return out.Value()
}

// eachOf restates the choices in an array, and adds one for null if that is allowed.
func eachOf(v rawjson.Value, restate func(rawjson.Value) rawjson.Value, nullable bool, null string) rawjson.Value {
	choices := elements(v)
	for i := range choices {
		choices[i] = restate(choices[i])
	}
	if nullable {
		choices = append(choices, rawjson.Value(null))
	}
	return rawjson.Array(choices)
}

// properties restates an object's properties, in the order in which the model is to write them.
func properties(v rawjson.Value, order []rawjson.Value) rawjson.Value {
	all := rawjson.ParseObject(v)
	for i := range all {
		all[i].Value = fromOpenAPI(all[i].Value)
	}
	rank := map[string]int{} // below 0, so that the others come last
	for i, name := range order {
		rank[rawjson.String(name)] = i - len(order)
	}
	slices.SortStableFunc(all, func(a, b rawjson.Member) int { return cmp.Compare(rank[a.Name], rank[b.Name]) })
	return all.Value()
}

// unquoted returns a number in its plainest spelling, and any other value as it is.
func unquoted(v rawjson.Value) rawjson.Value {
	if whole := new(integer); rawjson.Present(v) && whole.UnmarshalJSON(v) == nil {
		return rawjson.Of(whole)
	}
	if bare := number(v); bare != nil {
		return bare
	}
	return v
}

func camel(name string) string {
	words := strings.Split(name, "_")
	for i, w := range words {
		if i > 0 && w != "" {
			words[i] = strings.ToUpper(w[:1]) + w[1:]
		}
	}
	return strings.Join(words, "")
}
