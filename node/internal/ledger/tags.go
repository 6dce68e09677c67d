package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/spillway-gateway/spillway/cluster/catalog"
)

// A request that has tags is counted as any other is, and once more in the grains
// taggedHours and taggedDays. There the column conversation holds its tags, as a
// JSON object. What has no tags is found by subtraction. So totals from before
// there were tags need no rewriting, and a node that knows nothing of tags copies
// these roll-ups like any others and never counts them.

// TagPrefix begins the name of a dimension that is a tag, as in "tag:repo".
const TagPrefix = "tag:"

const noTags = "{}"

func encodeTags(tags map[string]string) string {
	if len(tags) == 0 {
		return noTags
	}
	text, _ := json.Marshal(tags, json.Deterministic(true)) // tags are valid UTF-8
	return string(text)
}

// tagValue returns the SQL for one tag in the column tags. The name has been checked.
func tagValue(name string) string { return fmt.Sprintf(`coalesce(tags ->> '$."%s"', '')`, name) }

// scannedTags returns the tags for which a query has scanned a value, or nil.
func scannedTags(fields map[string]*string) (tags map[string]string) {
	for name, value := range fields {
		if *value == "" {
			continue
		}
		if tags == nil {
			tags = map[string]string{}
		}
		tags[name] = *value
	}
	return tags
}

// matchTags adds the condition that each of the tags is there, with that value.
func (w *where) matchTags(tags map[string]string) {
	for name, value := range tags {
		w.add("tags ->> ? = ?", `$."`+name+`"`, value)
	}
}

func hasTags(tags, wanted map[string]string) bool {
	for name, value := range wanted {
		if tags[name] != value {
			return false
		}
	}
	return true
}

func checkTags(tags map[string]string) error {
	if err := catalog.CheckTags(tags); err != nil {
		return badQuery("%w", err)
	}
	return nil
}

// isTag reports whether a dimension is stored among the tags.
func isTag(dimension string) bool {
	return strings.HasPrefix(dimension, TagPrefix) || dimension == "cause"
}

func (q Query) usesTags() bool { return len(q.tags()) > 0 || slices.ContainsFunc(q.By, isTag) }

// taggedSource is [Query.source] with a column of tags.
func (q Query) taggedSource(pieces []piece) string {
	side := q.side()
	var selects []string
	for _, p := range pieces {
		from := fmt.Sprintf("rollups WHERE grain = %d AND %s", p.grain.tagged(), p.bounds())
		selects = append(selects, fmt.Sprintf("SELECT %s, %s, conversation AS tags FROM %s", side.columns(), countColumns("%s"), from))
		if len(q.tags()) == 0 { // A filter leaves out all that has no tags.
			selects = append(selects,
				fmt.Sprintf("SELECT %s, %s, '%s' FROM %s", side.columns(), countColumns("%s"), noTags, q.table(p, side)),
				fmt.Sprintf("SELECT %s, %s, '%s' FROM %s", side.columns(), countColumns("-%s"), noTags, from))
		}
	}
	return strings.Join(selects, " UNION ALL ")
}

// Clients choose their tags, and daily totals are kept for ever. So these bound
// what one client can add in a day, on each node. Rows keep their tags whatever
// the totals do.
const (
	// maxTagValues is for each name. Further values count as [OtherValue].
	maxTagValues = 500
	// maxTagSets is for combinations. A request with a further one counts
	// under its client's own tags alone.
	maxTagSets = 1000
)

// OtherValue stands in totals for the values of a tag that has had too many.
const OtherValue = "(other)"

// A tagLimiter holds each client to the limits. The zero value is ready to use.
type tagLimiter struct {
	day     time.Time
	clients map[string]*tagsSeen
}

type tagsSeen struct {
	values map[string]map[string]bool // by name
	sets   map[string]bool
}

// admit returns the tags that a row counts under, with the cause of its miss, encoded.
func (l *tagLimiter) admit(row *Row) string {
	tags, encoded := l.limit(row)
	if cause := row.Miss.cause(); cause != "" {
		return encodeTags(withCause(tags, cause))
	}
	return encoded
}

// limit returns as much of a row's own tags as the limits allow, and their encoding.
func (l *tagLimiter) limit(row *Row) (map[string]string, string) {
	if len(row.Tags) == 0 {
		return nil, noTags
	}
	if today := row.Start.Truncate(day); today.After(l.day) {
		*l = tagLimiter{today, map[string]*tagsSeen{}}
	}
	seen := l.clients[row.Client]
	if seen == nil {
		seen = &tagsSeen{map[string]map[string]bool{}, map[string]bool{}}
		l.clients[row.Client] = seen
	}

	if set := encodeTags(row.Tags); seen.sets[set] {
		return row.Tags, set
	}

	tags := maps.Clone(row.Tags)
	for name, value := range tags {
		if values := seen.values[name]; len(values) >= maxTagValues && !values[value] {
			tags[name] = OtherValue
		}
	}
	set := encodeTags(tags)
	if seen.sets[set] {
		return tags, set
	}
	if len(seen.sets) >= maxTagSets {
		return row.ClientTags, encodeTags(row.ClientTags)
	}
	seen.sets[set] = true
	for name, value := range tags {
		if seen.values[name] == nil {
			seen.values[name] = map[string]bool{}
		}
		seen.values[name][value] = true
	}
	return tags, set
}
