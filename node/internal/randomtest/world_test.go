package randomtest

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/admin"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/nodetest"
)

// A world is one seed's catalog, nodes and providers, and all that happened to them.
type world struct {
	t    *testing.T
	seed int
	has  map[string]bool // by feature

	// doc is the catalog at the start. Edits do not change it.
	doc      catalog.Document
	settings []nodeSettings
	nodes    []*nodetest.Node
	hook     hook
	client   *http.Client
	began    time.Time
	// tokens are what some clients send in place of their keys.
	tokens map[string]string
	// down is the provider that fails every call in the storm, or "".
	down string
	// restrictions are written by the editor, and read when it has ended.
	restrictions []restriction

	mu       sync.Mutex // guards the rest while there is traffic
	secrets  int
	keys     map[string]*key // by secret
	requests []*request      // by number
	arrived  []*call
	testing  string          // the secret of the key that is being tested
	loosened map[string]bool // the scopes whose limits were edited
	events   []event
	log      strings.Builder
	failures map[string]int // by invariant

	// These are taken when the traffic has ended, and agree with each other.
	calls []*call
	rows  []ledger.Request
	// lostTouch is set if a node missed a peer, as on a machine that is far too busy.
	lostTouch bool
}

// A key is a provider's key with one secret.
type key struct {
	catalog.Key
	provider string
	// retired is when every node knew that it was removed, disabled or replaced.
	retired time.Time
}

type nodeSettings struct {
	AdminToken string         `json:"admin_token"`
	DrainDelay string         `json:"drain_delay"`
	Stream     streamSettings `json:"stream,omitzero"`
	Cluster    struct {
		Name       string   `json:"name"`
		Region     string   `json:"region,omitempty"`
		Secret     string   `json:"secret"`
		Seeds      []string `json:"seeds,omitempty"`
		RelayAbove int      `json:"relay_above,omitzero"`
	} `json:"cluster"`
}

type streamSettings struct {
	OpenAfter  string `json:"open_after,omitempty"`
	KeepAlive  string `json:"keepalive,omitempty"`
	FlushEvery string `json:"flush_every,omitempty"`
}

type event struct {
	at   time.Time
	text string
}

const (
	adminToken   = "made-up-admin-token-for-every-node"
	secretPrefix = "sk-made-up-"
	// patience is how long anything may take before it counts as hung.
	patience = 90 * time.Second
)

func newWorld(t *testing.T, seed int) *world {
	return &world{
		t: t, seed: seed, has: map[string]bool{}, settings: make([]nodeSettings, 1),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: workers}},
		keys:   map[string]*key{}, loosened: map[string]bool{}, failures: map[string]int{},
	}
}

func (w *world) dice(purpose ...any) dice { return newDice(w.seed, purpose...) }

func (w *world) newSecret() catalog.Secret {
	w.secrets++
	return catalog.NewSecret(fmt.Sprintf("%s%03d", secretPrefix, w.secrets))
}

// encode returns a value as JSON, with its secrets.
func encode(v any, options ...json.Options) string {
	reveal := json.MarshalFunc(func(s catalog.Secret) ([]byte, error) { return json.Marshal(s.Reveal()) })
	text, err := json.Marshal(v, append(options, json.WithMarshalers(reveal), json.Deterministic(true))...)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// start runs the nodes, and returns when all of them know one another.
func (w *world) start() {
	for provider, p := range w.doc.Providers {
		for _, k := range p.Keys {
			w.keys[k.Secret.Reveal()] = &key{Key: k, provider: provider}
		}
	}
	for i := range w.settings {
		s := &w.settings[i]
		s.AdminToken = adminToken
		s.DrainDelay = "0s"
		s.Cluster.Name = fmt.Sprint("node", i)
		s.Cluster.Secret = fmt.Sprintf("a-made-up-cluster-secret-for-seed-%d", w.seed)
		if i > 0 {
			s.Cluster.Seeds = []string{w.status(w.nodes[0]).Nodes[0].Address}
		}
		file := struct {
			nodeSettings
			catalog.Document
		}{*s, w.doc}
		n := nodetest.StartLogging(w.t, encode(file), nodetest.Env{}, w)
		n.AdminToken = adminToken
		w.nodes = append(w.nodes, n)
	}
	w.t.Cleanup(w.client.CloseIdleConnections)
	for _, n := range w.nodes {
		nodetest.Await(w.t, "the nodes know one another", func() bool {
			m := w.metrics(n)
			return int(m["cluster_members_alive"]) == len(w.nodes) && m["bus_connected"] == 1
		})
	}
	w.began = time.Now()
}

// Write takes the nodes' logs.
func (w *world) Write(line []byte) (int, error) {
	w.note("log: %s", strings.TrimSpace(string(line)))
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

// note adds a line to the history.
func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, event{time.Now(), fmt.Sprintf(format, args...)})
}

// fail reports the first few breaches of an invariant.
func (w *world) fail(invariant, format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures[invariant]++
	if w.failures[invariant] <= 3 {
		w.t.Errorf("seed %d breaks %q: %s", w.seed, invariant, fmt.Sprintf(format, args...))
	}
}

// report prints the catalog and the history of a seed that has failed.
func (w *world) report() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.t.Failed() {
		outcomes := map[string]int{}
		for _, row := range w.rows {
			outcomes[row.Outcome]++
		}
		var own, judging int
		for _, c := range w.calls {
			if c.request == nil {
				own++
			} else if c.judges {
				judging++
			}
		}
		w.t.Logf("%d nodes, %d calls (%d the gateway's own, %d the judge's), rows: %v", len(w.nodes), len(w.calls), own, judging, outcomes)
		return
	}
	events := slices.Clone(w.events)
	for _, r := range w.requests {
		events = append(events, event{r.began, r.String()})
	}
	for _, c := range w.arrived {
		events = append(events, event{c.began, "  " + c.String()})
	}
	for _, row := range w.rows {
		events = append(events, event{row.Start, "  " + describe(row)})
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
	var history strings.Builder
	for _, e := range events {
		fmt.Fprintf(&history, "%7.3f %s\n", e.at.Sub(w.began).Seconds(), e.text)
	}
	has := slices.DeleteFunc(names(w.has), func(name string) bool { return !w.has[name] })
	w.t.Logf("features: %q\nnodes: %s\ncatalog: %s\nhistory:\n%s", has, encode(w.settings), encode(w.doc, jsontext.WithIndent(" ")), &history)
}

func describe(row ledger.Request) string {
	var text strings.Builder
	fmt.Fprintf(&text, "row %s of %s for %s: %s", row.ID, row.Client, row.Asked, row.Outcome)
	for _, s := range row.Steps {
		fmt.Fprintf(&text, " [%s %s sent=%v relay=%s %s %d+%d %.90q]", s.Model, s.Key, s.Sent, s.Relay, s.Outcome, s.Input+s.CacheRead+s.CacheWrite, s.Output, s.Reason)
	}
	return text.String()
}

// mayLoseCalls reports whether the gateway may have given up a call to a healthy
// provider, because a busy machine made it miss a deadline or a relaying peer.
func (w *world) mayLoseCalls() bool { return w.has["deadlines"] || w.lostTouch }

// admin calls a node with the admin token. It may be used from any goroutine.
func (w *world) admin(n *nodetest.Node, method, path, body string) (status int, text string) {
	req, _ := http.NewRequestWithContext(w.t.Context(), method, n.URL+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+adminToken)
	resp, err := w.client.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body) // What is cut short does not decode.
	return resp.StatusCode, string(data)
}

// get decodes what the admin API has at a path.
func get[T any](w *world, n *nodetest.Node, path string) (v T) {
	w.t.Helper()
	status, text := w.admin(n, http.MethodGet, admin.Prefix+path, "")
	if err := json.Unmarshal([]byte(text), &v); status != http.StatusOK || err != nil {
		w.t.Fatalf("GET %s: %d %.300s: %v", path, status, text, err)
	}
	return v
}

func (w *world) status(n *nodetest.Node) admin.Status { return get[admin.Status](w, n, "/status") }

var plainMetric = regexp.MustCompile(`(?m)^spillway_(\w+) (\S+)$`)

// metrics returns those of a node's that have no labels, without their prefix.
func (w *world) metrics(n *nodetest.Node) map[string]float64 {
	_, text := w.admin(n, http.MethodGet, "/metrics", "")
	values := map[string]float64{}
	for _, m := range plainMetric.FindAllStringSubmatch(text, -1) {
		values[m[1]], _ = strconv.ParseFloat(m[2], 64)
	}
	return values
}

// eventually returns "" as soon as trouble does, or else what it last said.
func eventually(trouble func() string) string {
	deadline := time.Now().Add(patience / 3)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if text := trouble(); text == "" || time.Now().After(deadline) {
			return text
		}
		time.Sleep(pause)
	}
}
