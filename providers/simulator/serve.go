package simulator

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
)

const maxBodyBytes = 128 << 20

type operation uint8

const (
	opUnknown operation = iota
	opGenerate
	opCountTokens
	opEmbed
	opListModels
	opStored
)

type route struct {
	op       operation
	protocol protocol
	model    string // Gemini and some clouds have these two in the path
	stream   bool

	bodyFields string // that a cloud takes beside the protocol's own, between spaces
	invoked    bool   // it is Bedrock's InvokeModel

	// Below /responses.
	compacts   bool
	responseID string
	call       string // such as GET, or POST cancel
}

// An exchange is one request on its way through the simulator.
type exchange struct {
	*Request   // written under Simulator.mu once it is recorded
	rules      *rules
	store      *responseStore
	route      route
	format     format
	account    *account // nil: the key is not valid
	model      model
	prompt     prompt
	fault      *activeFault
	unverified bool
	betas      []string // as the header's values

	runs   string   // at a cloud, the lab's name for the model
	denial *refusal // a cloud's, of the credentials

	counts    []*Counts // that it is counted in
	scope     *scope    // set once it is admitted
	reserved  charge
	promptUse Usage
	ended     bool
}

// ServeHTTP serves the provider's routes, and the controls under /simulator/.
func (s *Simulator) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if strings.HasPrefix(req.URL.Path, controlPrefix) {
		s.controls.ServeHTTP(w, req)
		return
	}
	if s.serveTokens(w, req) {
		return
	}
	x := &exchange{rules: s.rules, store: s.store, route: s.rules.route(req), betas: req.Header.Values("Anthropic-Beta"), Request: &Request{
		Time: time.Now(), Method: req.Method, URL: req.URL.RequestURI(), Header: req.Header, Key: keyOf(req),
	}}
	s.mu.Lock()
	config := s.config
	s.mu.Unlock()
	x.unverified = config.Unverified

	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxBodyBytes))
	if config.Record > 0 {
		x.Body = string(body)
	}
	var r *refusal
	if s.rules.cloud != nil && err == nil {
		r = s.enterCloud(x, req, body, config)
	}
	if x.route.invoked {
		w = eventStreamWriter{w}
	}
	x.Protocol = string(x.route.protocol)
	x.format = x.route.protocol.format()
	s.identify(x)
	if r == nil {
		r = x.read(body, err, config.Models)
	}
	if r = s.admit(x, r, w.Header()); r != nil {
		writeJSON(w, r.status, r.body)
		return
	}
	switch x.route.op {
	case opListModels:
		s.end(x, served, http.StatusOK, x.promptUse)
		writeJSON(w, http.StatusOK, x.modelList(req.URL.Query(), x.rules.listModels(config.Models)))
	case opStored:
		s.serveStored(w, req, x)
	case opCountTokens:
		s.end(x, served, http.StatusOK, x.promptUse)
		writeJSON(w, http.StatusOK, x.tokenCount())
	default:
		s.deliver(req.Context(), w, x, x.compose(config.Script))
	}
}

func (r *rules) route(req *http.Request) route {
	path := req.URL.Path
	post := func(suffix string) bool { return req.Method == http.MethodPost && strings.HasSuffix(path, suffix) }
	_, resource, _ := strings.Cut(path, "/models/")
	model, _, _ := strings.Cut(resource, ":")
	var found route
	switch {
	case strings.Contains(path, "//") || strings.Contains(path, "/v1/v1") || strings.Contains(path, "/v1beta/v1"):
	case post("/v1/messages") && strings.Count(path, "/v1/messages") == 1:
		found = route{op: opGenerate, protocol: messagesProtocol}
	case post("/v1/messages/count_tokens"):
		found = route{op: opCountTokens, protocol: messagesProtocol}
	case post("/chat/completions"):
		found = route{op: opGenerate, protocol: chatProtocol}
	case post("/responses"):
		found = route{op: opGenerate, protocol: responsesProtocol}
	case strings.Contains(path, "/responses/") && (r.ownResponses || !r.strict):
		found = responsesRoute(req)
	case post("/embeddings") && r.embeddings:
		found = route{op: opEmbed, protocol: chatProtocol}
	case post(":generateContent"), post(":streamGenerateContent") && req.URL.Query().Get("alt") == "sse":
		found = route{op: opGenerate, protocol: geminiProtocol, model: model, stream: post(":streamGenerateContent")}
	case post(":batchEmbedContents"):
		found = route{op: opEmbed, protocol: geminiProtocol, model: model}
	case post(":countTokens"):
		found = route{op: opCountTokens, protocol: geminiProtocol, model: model}
	case req.Method == http.MethodGet && strings.HasSuffix(path, "/models"):
		found = route{op: opListModels, protocol: chatProtocol}
		if r.ownMessages || !r.strict && req.Header.Get("Anthropic-Version") != "" {
			found.protocol = messagesProtocol
		} else if r.speaks(geminiProtocol) && (strings.HasSuffix(path, "/v1beta/models") || req.Header.Get("X-Goog-Api-Key") != "") {
			found.protocol = geminiProtocol
		}
	}
	if !r.speaks(found.protocol) {
		return route{protocol: r.protocols[0]}
	}
	return found
}

// identify finds the account of x's key.
func (s *Simulator) identify(x *exchange) {
	if x.denial != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if x.account = s.accountOf(x.Key); x.account != nil {
		x.Account = x.account.name
	}
}

func keyOf(req *http.Request) string {
	h := req.Header
	return cmp.Or(h.Get("X-Api-Key"), h.Get("X-Goog-Api-Key"), strings.TrimPrefix(h.Get("Authorization"), "Bearer "), h.Get("Api-Key"), req.URL.Query().Get("key"))
}

// read fills in x's model and prompt, and returns what is wrong with them.
func (x *exchange) read(body []byte, readErr error, configured []Model) *refusal {
	var tooLong *http.MaxBytesError
	switch {
	case x.route.op == opUnknown:
		return &refusal{outcome: notFound, status: http.StatusNotFound, code: "unknown_url", message: "Invalid URL (" + x.Method + " " + strings.Split(x.URL, "?")[0] + ")"}
	case errors.As(readErr, &tooLong):
		return &refusal{outcome: invalid, status: http.StatusRequestEntityTooLarge, message: "Request exceeds the maximum allowed number of bytes."}
	case readErr != nil:
		return &refusal{outcome: canceled}
	}
	if r := x.checkHeaders(); r != nil || x.route.op == opListModels || x.route.op == opStored {
		return r
	}
	root, err := parseJSON(body)
	if err != nil || !root.isObject() {
		return &refusal{outcome: invalid, message: "The request body is not a valid JSON object."}
	}
	r := &reader{exchange: x, p: &x.prompt}
	if x.Model = x.route.model; x.route.protocol != geminiProtocol && x.Model == "" {
		x.Model = r.text(r.need(root, "model"))
	}
	var known bool
	if x.model, known = x.rules.findModel(x.servedAs(), configured); !known {
		return cmp.Or(r.refusal, &refusal{outcome: notFound})
	}
	if x.runs != "" { // A cloud has limits for each of its own ids.
		x.model.group = x.Model
	}
	if x.route.op == opEmbed {
		r.embeddingsRequest(root)
	} else {
		x.format.read(r, root)
	}
	x.prompt.readServing(root)
	x.Step = x.prompt.calls
	x.Thinking = x.prompt.thinking
	if r.refusal == nil && x.route.op == opGenerate {
		return x.checkWindow()
	}
	return r.refusal
}

// admit counts x's arrival and decides its fate, given what is wrong with its
// body. If it returns a refusal, x has ended.
func (s *Simulator) admit(x *exchange, wrong *refusal, h http.Header) *refusal {
	prefixes := x.prefixes()
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.tally.begin(x)
	if x.account == nil {
		return x.refuse(cmp.Or(x.denial, &refusal{outcome: badKey}), nil, h, now)
	}
	if x.rules.accountHeaders != nil && !s.config.NoAccountHeaders {
		x.rules.accountHeaders(h, x.Account)
	}
	var sc *scope
	if x.model.id != "" && x.route.op != opCountTokens {
		sc = x.account.scope(x.model.group, now)
		if depth, early := sc.depthInWait(now); early {
			for _, c := range x.counts {
				c.countEarly(depth)
			}
		}
		if x.rules.limitHeaders != nil && !s.config.NoLimitHeaders {
			defer x.rules.limitHeaders(h, sc, now)
		}
	}
	if x.model.retains && x.account.zeroRetention {
		wrong = &refusal{outcome: invalid, message: "In order to access this model, your organization or workspace must have data retention enabled."}
	}
	if wrong != nil {
		return x.refuse(wrong, sc, h, now)
	}
	if x.fault = s.takeFault(x, now); x.fault != nil {
		if r := x.fault.refusal(now); r != nil {
			return x.refuse(r, sc, h, now)
		}
	}
	if sc == nil {
		return nil
	}
	use, hit := x.account.cache.read(x, prefixes, now)
	upFront, _ := x.rules.meter(use, int64(x.prompt.outputCap))
	if r := sc.check(upFront); r != nil {
		return x.refuse(r, sc, h, now)
	}
	sc.spend(upFront, charge{})
	sc.inFlight++
	x.scope = sc
	x.reserved = upFront
	x.promptUse = use
	x.account.cache.write(x.rules.cache, prefixes, hit, now)
	return nil
}

// refuse ends x with r. The simulator is locked, and sc may be nil.
func (x *exchange) refuse(r *refusal, sc *scope, h http.Header, now time.Time) *refusal {
	wait := x.word(r, h, now)
	if sc != nil {
		sc.toldToWait(now, wait)
		if x.rules.failuresCount {
			sc.spendFailure()
		}
	}
	x.Error = r.message
	x.settle(r.outcome, r.status, Usage{})
	return r
}

// end counts x's end, unless that is done.
func (s *Simulator) end(x *exchange, o outcome, status int, use Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	x.settle(o, status, use)
}

func (x *exchange) settle(o outcome, status int, use Usage) {
	if x.ended {
		return
	}
	x.ended = true
	x.Outcome = string(o)
	x.Status = status
	x.Usage = use
	for _, c := range x.counts {
		c.InFlight--
		*c.counter(o)++
		c.Usage.add(use)
	}
	if x.scope != nil {
		_, final := x.rules.meter(use, int64(x.prompt.outputCap))
		x.scope.refill(time.Now())
		x.scope.spend(final, x.reserved)
		x.scope.inFlight--
	}
}

func writeJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	if strings.HasPrefix(body, "<") {
		w.Header().Set("Content-Type", "text/html")
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // the client may have left
}
