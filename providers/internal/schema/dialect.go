package schema

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/providers/internal/rawjson"
)

// A Dialect is the part of JSON Schema that a provider takes. The zero Dialect is
// what OpenAI and Anthropic both take for a tool: draft 2020-12, with items in
// every array and only the patterns that every engine compiles.
type Dialect struct {
	Keywords []string // the only ones allowed; nil allows any
	Formats  []string // likewise
	Typed    bool     // every schema states its type
	Inline   bool     // no references or allOf
	OpenAPI  bool     // one type, with nullable; enums only of strings; no const
	Grammar  bool     // it is compiled for sampling: objects are closed, and patterns simple
	Plain    bool     // no patterns or formats, and properties only under plain names
}

const (
	structure    = "type title description enum default items properties required anyOf minItems pattern format "
	plainFormats = "date-time time date duration email hostname ipv4 ipv6 uuid"
)

// Subset is Gemini's own Schema type.
func Subset() Dialect {
	return Dialect{Typed: true, Inline: true, OpenAPI: true, Keywords: strings.Fields(structure +
		"nullable example maxItems propertyOrdering minProperties maxProperties minLength maxLength minimum maximum")}
}

// Grammar is what Anthropic can hold a reply to.
func Grammar() Dialect {
	return Dialect{Inline: true, Grammar: true, Formats: strings.Fields(plainFormats + " uri"), Keywords: strings.Fields(structure + "const additionalProperties")}
}

// An Outcome is what a rewrite did to a schema.
type Outcome uint8

// The outcomes, from the least.
const (
	Kept     Outcome = iota
	Restated         // it allows the same values, though a constraint may be only described in words
	Lost             // it allows other values than were meant, as with a recursive schema that cannot refer to itself
)

const (
	maxExpansion = 256 << 10 // References can make a small schema expand without bound.
	maxDescribed = 1 << 10   // So can descriptions of its nested parts.
	maxNesting   = 48        // Each level reads all that is below it. Deeper ones are left to the provider.
)

// Rewrite returns a schema in the dialect. One that needs nothing keeps its bytes.
func (d Dialect) Rewrite(v rawjson.Value) (rawjson.Value, Outcome) {
	r := rewriter{Dialect: d, root: v, expandable: maxExpansion}
	if out := r.rewrite(v); r.outcome != Kept {
		return out, r.outcome
	}
	return v, Kept
}

type rewriter struct {
	Dialect
	root       rawjson.Value
	open       []string // the references being expanded
	expandable int
	nesting    int
	outcome    Outcome
}

func (r *rewriter) note(o Outcome) { r.outcome = max(r.outcome, o) }

func (r *rewriter) set(s *rawjson.Object, keyword, value string) {
	s.Set(keyword, rawjson.Value(value))
	r.note(Restated)
}

// describe moves a keyword into the description, where the model can still read it.
func (r *rewriter) describe(s *rawjson.Object, keyword string) {
	if v := s.Get(keyword); s.Delete(keyword) && rawjson.Present(v) && len(v) <= maxDescribed {
		s.SetText("description", strings.TrimSpace(s.Text("description")+" ("+keyword+": "+string(v)+")"))
	}
	r.note(Restated)
}

func (r *rewriter) rewrite(v rawjson.Value) rawjson.Value {
	s := rawjson.ParseObject(v)
	if s == nil && !r.OpenAPI || r.nesting == maxNesting {
		return v
	}
	r.nesting++
	defer func(open []string) {
		r.open = open
		r.nesting--
	}(r.open)
	if r.Inline {
		s = r.expand(s)
	}
	r.modernize(&s)
	r.restate(&s)
	for _, m := range slices.Clone(s) {
		switch {
		case r.allows(m):
		case slices.Contains([]string{"$schema", "$id", "$comment", "$defs", "definitions", "$ref", "allOf", "additionalProperties"}, m.Name):
			s.Delete(m.Name)
			r.note(Restated)
		default:
			r.describe(&s, m.Name)
		}
	}
	mapChildren(s, r.rewrite)
	return s.Value()
}

var (
	// OpenAI compiles patterns as Python does, and Anthropic as JavaScript does.
	unportable = regexp.MustCompile(`\\[pPkhRXzZA]|\\u\{|\(\?(P|<[^=!]|[a-z>])|\[:\w+:\]`)
	lookaround = regexp.MustCompile(`\(\?<?[=!]|\\[bB1-9]|\{\d*,?\d{3,}\}`)
	plainName  = regexp.MustCompile(`^[\w.-]{1,64}$`)
)

func (r *rewriter) allows(m rawjson.Member) bool {
	text := func() string { return rawjson.String(m.Value) }
	holds := func(kinds string) bool {
		return slices.ContainsFunc(rawjson.ParseArray(m.Value), func(v rawjson.Value) bool { return strings.IndexByte(kinds, byte(v.Kind())) >= 0 })
	}
	if r.Keywords != nil && !slices.Contains(r.Keywords, m.Name) {
		return false
	}
	switch m.Name {
	case "pattern":
		return !r.Plain && !unportable.MatchString(text()) && (!r.Grammar || !lookaround.MatchString(text()))
	case "patternProperties", "propertyNames":
		return !r.Plain
	case "format":
		return !r.Plain && (r.Formats == nil || slices.Contains(r.Formats, text()))
	case "minItems":
		return !r.Grammar || string(m.Value) == "0" || string(m.Value) == "1"
	case "enum":
		return (!r.OpenAPI || !holds("0tfn{[")) && (!r.Grammar || !holds("{["))
	case "required":
		return m.Value.Kind() == '[' // Draft 3 put a flag on the property.
	case "exclusiveMinimum", "exclusiveMaximum":
		return m.Value.Kind() == '0' // Draft 4 had flags.
	case "description", "properties":
		return rawjson.Present(m.Value)
	}
	return true
}

// modernize mends what the drafts before 2020-12, and lenient servers, allow.
func (r *rewriter) modernize(s *rawjson.Object) {
	if kind := s.Text("type"); kind != strings.ToLower(kind) {
		r.set(s, "type", strings.ToLower(string(s.Get("type"))))
	}
	if tuple := s.Array("items"); tuple != nil {
		r.describe(s, "items")
		s.Delete("additionalItems")
		if len(tuple) > 0 {
			r.set(s, "items", `{"anyOf":`+string(rawjson.Array(union(nil, tuple)))+`}`)
		}
	}
	if hasType(*s, "array") && s.Get("items").Kind() != '{' {
		r.set(s, "items", "{}")
	}
	if r.Plain {
		r.dropOddNames(s)
	}
}

func (r *rewriter) dropOddNames(s *rawjson.Object) {
	odd := func(m rawjson.Member) bool { return !plainName.MatchString(m.Name) }
	if properties := s.Object("properties"); slices.ContainsFunc(properties, odd) {
		r.describe(s, "properties")
		s.Set("properties", slices.DeleteFunc(properties, odd).Value())
		s.Delete("additionalProperties")
	}
}

// restate says in the dialect's terms what it has other words for.
func (r *rewriter) restate(s *rawjson.Object) {
	if branches := s.Get("oneOf"); branches != nil && r.Keywords != nil {
		s.Delete("oneOf")
		r.set(s, "anyOf", string(branches))
	}
	if r.OpenAPI {
		r.restateForOpenAPI(s)
	}
	typed := slices.ContainsFunc([]string{"type", "$ref", "anyOf", "oneOf", "allOf"}, func(k string) bool { return s.Get(k) != nil })
	if !typed && (r.Typed || r.Grammar && s.Get("properties") != nil) {
		r.set(s, "type", `"`+guessType(*s)+`"`)
	}
	if !r.Grammar {
		return
	}
	// Closing a map, or a schema that allows anything, would leave it nothing to hold.
	more := s.Get("additionalProperties")
	isMap := hasType(*s, "object") && (more.Kind() == '{' || s.Get("properties") == nil && more.Kind() != 'f')
	typedUnion := s.Get("anyOf") != nil && s.Get("type") != nil
	allowsAnything := !typed && cmp.Or(s.Get("enum").Kind(), s.Get("const").Kind(), s.Get("type").Kind()) == 0
	if isMap || typedUnion || allowsAnything {
		r.note(Lost)
	}
	if hasType(*s, "object") && more.Kind() != 'f' {
		r.set(s, "additionalProperties", "false")
	}
}

func (r *rewriter) restateForOpenAPI(s *rawjson.Object) {
	if constant := s.Get("const"); s.Delete("const") {
		r.set(s, "enum", "["+string(constant)+"]")
	}
	var branches []rawjson.Value
	for _, t := range s.Array("type") {
		if rawjson.String(t) == "null" {
			r.set(s, "nullable", "true")
		} else {
			r.set(s, "type", string(t))
			branches = append(branches, rawjson.Value(`{"type":`+string(t)+`}`))
		}
	}
	if len(branches) > 1 {
		s.Set("anyOf", rawjson.Array(branches))
	}
	if len(branches) > 1 || s.Array("type") != nil {
		s.Delete("type")
	}
	required, properties := s.Array("required"), s.Object("properties")
	if unknown := func(name rawjson.Value) bool { return properties.Get(rawjson.String(name)) == nil }; slices.ContainsFunc(required, unknown) {
		r.set(s, "required", string(rawjson.Array(slices.DeleteFunc(required, unknown))))
	}
}

// expand merges into s what it refers to, and the parts of its allOf.
func (r *rewriter) expand(s rawjson.Object) rawjson.Object {
	var parts []rawjson.Object
	if ref := s.Text("$ref"); ref != "" {
		target := resolve(r.root, ref)
		if target == nil || r.expandable <= 0 || len(r.open) >= 16 || slices.Contains(r.open, ref) {
			target = rawjson.ParseObject(rawjson.Value(`{"type":"object"}`))
			r.note(Lost)
		}
		r.expandable -= max(target.Size(), 256)
		r.open = append(r.open, ref)
		parts = append(parts, target)
	}
	for _, part := range s.Array("allOf") {
		parts = append(parts, rawjson.ParseObject(part))
	}
	for _, part := range parts {
		for _, m := range r.expand(part) {
			switch {
			case s.Get(m.Name) == nil:
				s.Set(m.Name, m.Value)
			case m.Name == "required":
				s.Set(m.Name, rawjson.Array(union(s.Array(m.Name), rawjson.ParseArray(m.Value))))
			case m.Name == "properties":
				properties := s.Object(m.Name)
				for _, p := range rawjson.ParseObject(m.Value) {
					properties.Set(p.Name, p.Value)
				}
				s.Set(m.Name, properties.Value())
			}
		}
	}
	return s
}
