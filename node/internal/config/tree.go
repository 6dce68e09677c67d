package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A tree is a YAML or JSON value with its line. Scalars keep the text that was typed,
// so the field that receives one decides what it means: a secret of 0123 or a
// region named "no" is not turned into something else on the way.
type tree struct {
	shape    shape
	line     int
	key      string // in a mapping
	text     string
	quoted   bool
	children []*tree
}

// maxCopies bounds the values that aliases stand for, which multiply.
const maxCopies = 200_000

func (t *tree) size() int {
	n := 1
	for _, c := range t.children {
		n += c.size()
	}
	return n
}

type shape uint8

const (
	null shape = iota
	scalar
	list
	mapping
)

func (s shape) String() string {
	return [...]string{"nothing", "a single value", "a list", "a mapping"}[s]
}

func (t *tree) child(key string) *tree {
	if i := slices.IndexFunc(t.children, func(c *tree) bool { return c.key == key }); i >= 0 {
		return t.children[i]
	}
	return nil
}

// A problem is something wrong at a line.
type problem struct {
	line    int
	message string
}

type builder struct {
	anchors  map[*yaml.Node]*tree
	copies   int
	problems []problem
}

func (b *builder) fail(line int, format string, args ...any) {
	b.problems = append(b.problems, problem{line, fmt.Sprintf(format, args...)})
}

var standardTag = regexp.MustCompile(`^!!(str|int|float|bool|null|map|seq|timestamp|merge)$`)

func (b *builder) build(node *yaml.Node) *tree {
	t := &tree{line: node.Line}
	if node.Style&yaml.TaggedStyle != 0 && !standardTag.MatchString(node.ShortTag()) {
		b.fail(t.line, "a value that begins with ! must be quoted; for a variable, write ${NAME}")
		return t
	}
	switch {
	case node.Kind == yaml.AliasNode:
		b.buildAlias(t, node.Alias)
	case node.Kind == yaml.SequenceNode:
		t.shape = list
		for _, item := range node.Content {
			t.children = append(t.children, b.build(item))
		}
	case node.Kind == yaml.MappingNode:
		b.buildMapping(t, node)
	case node.ShortTag() != "!!null":
		t.shape = scalar
		t.text = hiddenReference.ReplaceAllString(node.Value, "$${$1}")
		t.quoted = node.Style&^yaml.TaggedStyle != 0
	}
	if node.Anchor != "" {
		if t.shape == null {
			b.fail(t.line, "a value that begins with & must be quoted, unless it is an anchor before a value")
		}
		b.anchors[node] = t
	}
	return t
}

func (b *builder) buildAlias(t *tree, node *yaml.Node) {
	anchor, ok := b.anchors[node]
	if !ok {
		b.fail(t.line, "this alias is inside the value that it names")
		return
	}
	if b.copies > maxCopies {
		return
	}
	b.copies += anchor.size()
	if b.copies > maxCopies {
		b.fail(t.line, "aliases repeat more than %d values; use fewer inside one another", maxCopies)
		return
	}
	line := t.line
	*t = *anchor
	t.line = line
}

// pair returns a mapping's key and value.
func (b *builder) pair(keyNode, valueNode *yaml.Node, flow bool) (key, value tree) {
	key = *b.build(keyNode)
	value = *b.build(valueNode)
	if key.shape == null {
		key.text = keyNode.Value // a name such as null
	}
	if !key.quoted {
		key.text = Trim(key.text)
	}
	// To YAML, {rpm:5} has a key and no value. The first release took it for both.
	name, text, tight := strings.Cut(key.text, ":")
	noValue := value.shape == null && valueNode.Value == ""
	if tight && flow && !key.quoted && noValue {
		key.text = name
		value = tree{shape: scalar, text: strings.Trim(text, `"'`)}
	}
	return key, value
}

func (b *builder) buildMapping(t *tree, node *yaml.Node) {
	t.shape = mapping
	lines := map[string]int{}
	var merged []*tree
	for nodes := range slices.Chunk(node.Content, 2) {
		key, value := b.pair(nodes[0], nodes[1], node.Style&yaml.FlowStyle != 0)
		if key.text == "<<" && !key.quoted {
			if value.shape == list {
				merged = append(merged, value.children...)
			} else {
				merged = append(merged, &value)
			}
			continue
		}
		if first, ok := lines[key.text]; ok {
			b.fail(key.line, "%s is already set on line %d; remove one of the two", describeField(key.text), first)
			continue
		}
		lines[key.text] = key.line
		value.key = key.text
		value.line = key.line
		t.children = append(t.children, &value)
	}
	for _, base := range merged {
		if base.shape != mapping {
			b.fail(base.line, "<< takes a mapping, or a list of them")
			continue
		}
		for _, c := range base.children {
			if _, set := lines[c.key]; !set {
				lines[c.key] = c.line
				t.children = append(t.children, c)
			}
		}
	}
}

// fieldLike matches what could be a field's name. Anything else in its place is
// likely a secret that lost its colon or its space, and is not repeated.
var fieldLike = regexp.MustCompile(`^[A-Za-z][A-Za-z_ -]{0,22}[A-Za-z0-9]?$`)

func describeField(name string) string {
	if fieldLike.MatchString(name) && !strings.HasPrefix(name, "sk-") {
		return fmt.Sprintf("%q", name)
	}
	return "this field"
}
