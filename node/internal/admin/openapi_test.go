package admin

import (
	"flag"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/pool"
)

var update = flag.Bool("update", false, "rewrite openapi.json")

// An operation describes a route. Its bodies are values of the Go types that
// the handler reads and writes, or a mediaType, or nil for none.
type operation struct {
	summary string
	in, out any
	// query holds the parameters, each as "name: what it means".
	query []string
	// unprocessable is the body of a 422 that has more than an [Error].
	unprocessable any
}

// A mediaType stands for a body that is not JSON.
type mediaType string

// operations must have exactly the API's routes.
func operations() map[string]operation {
	filters := []string{
		"since: a date, an RFC 3339 time, or a time ago such as 7d", "until: like since",
		"client: only this client", "team: only this team", "agent: only this agent", "conversation: only this conversation",
		"provider: only this provider", "model: only this served model", "key: only this key", "node: only this node",
		"tag:NAME: only this value of the tag NAME, as in tag:repo=acme/api",
		"cause: only requests that missed the prompt cache for this reason, such as expired",
	}
	return map[string]operation{
		"GET /usage": {summary: "Total the fleet's requests, tokens and cost", out: ledger.Report{}, query: slices.Concat(filters, []string{
			"by: dimensions to group by, separated by commas: " + strings.Join(ledger.Dimensions(), ", ") + ", tag:NAME",
			"step: also group by this length of time", "limit: the most rows", "offset: how many rows to leave out first",
			"format: csv for a file that a spreadsheet opens, in place of JSON",
		})},
		"GET /savings": {summary: "Show what committed capacity took off the bill", out: pool.SavingsReport{}, query: filters},
		"GET /requests": {summary: "List the fleet's requests, the latest first", out: ledger.Page{}, query: slices.Concat(filters, []string{
			"outcome: ok, failed or a class of failure", "limit: the most requests",
			"before: the next of an earlier page", "after: the cursor of an earlier page, to follow",
			"min_wait: only those that waited at least this long, such as 5s", "min_duration: only those that took at least this long",
			"failed_over: true for only those whose reply began after a failed attempt", "fallback: true for only those that another model served",
			"failed_key: only those with an attempt that failed on this key",
			"failed_provider: only those with an attempt that failed at this provider, or that passed it over while it was down",
			"failed_with: only those with an attempt that failed with this class",
			"partial: true lets a long search return a short page, with searched_to and next",
		})},
		"GET /requests/{id}": {summary: "Explain one request", out: ledger.Request{}},
		"GET /budgets":       {summary: "Show how every budget stands", out: Budgets{}},
		"GET /capacity": {summary: "Show how much of the committed capacity was used", out: pool.CapacityReport{}, query: []string{
			"since: a date, an RFC 3339 time, or a time ago such as 7d; by default 24h", "until: like since",
		}},

		"GET /me":           {summary: "Show who the caller is, with their role and budgets", out: Me{}},
		"GET /status":       {summary: "Show the nodes and keys, and what holds any back", out: Status{}},
		"GET /openapi.json": {summary: "Get this document", out: struct{}{}},
		"GET /export":       {summary: "Get the catalog, without its secrets", out: catalog.Document{}},
		"POST /apply":       {summary: "Make the catalog like a file, or show the difference", in: Apply{}, out: Applied{}},
		"GET /audit": {summary: "List the changes to the catalog, the newest first", out: Audit{}, query: []string{
			"limit: the most changes; by default all that are kept", "before: the next of an earlier page, or any version",
		}},

		"GET /quota":      {summary: "Show what is left of each account's limits", out: Levels{}},
		"POST /session":   {summary: "Exchange the admin token for the dashboard's cookie", out: Session{}},
		"DELETE /session": {summary: "Clear the dashboard's cookie"},

		"POST /cluster/invite":         {summary: "Get what a new node needs in order to join", out: Invitation{}},
		"DELETE /cluster/nodes/{node}": {summary: "Take a stopped node off the roster", out: Removed{}},
		"GET /cluster/backup":          {summary: "Download a sealed backup of the catalog", out: mediaType("application/octet-stream")},
		"POST /cluster/restore": {
			summary: "Replace the catalog with a backup; " + BackupSecretHeader + " gives the secret of another cluster",
			in:      mediaType("application/octet-stream"), out: Restored{},
			query: []string{"force: true allows entries to be changed or lost", "dry_run: true changes nothing"},
		},

		"GET /routing":    {summary: "Get the routing settings", out: catalog.Routing{}},
		"PUT /routing":    {summary: "Replace the routing settings", in: catalog.Routing{}, out: catalog.Routing{}},
		"DELETE /routing": {summary: "Return routing to its defaults"},

		"GET /providers":                  {summary: "List the providers", out: Providers{}},
		"GET /providers/{provider}":       {summary: "Get a provider", out: catalog.Provider{}},
		"PUT /providers/{provider}":       {summary: "Add or replace a provider; omitted keys, headers and proxy are kept", in: catalog.Provider{}, out: catalog.Provider{}},
		"DELETE /providers/{provider}":    {summary: "Remove a provider and its keys"},
		"POST /providers/{provider}/sync": {summary: "Bring a provider's models up to date", in: Sync{}, out: Synced{}},

		"GET /providers/{provider}/keys":              {summary: "List a provider's keys", out: Keys{}},
		"GET /providers/{provider}/keys/{key}":        {summary: "Get a key, without its secret", out: catalog.Key{}},
		"PUT /providers/{provider}/keys/{key}":        {summary: "Add or replace a key; an omitted secret is kept", in: catalog.Key{}, out: catalog.Key{}},
		"DELETE /providers/{provider}/keys/{key}":     {summary: "Remove a key"},
		"POST /providers/{provider}/keys/{key}/test":  {summary: "Try a key with a tiny request", in: Test{}, out: TestResults{}, unprocessable: Untested{}},
		"POST /providers/{provider}/keys/{key}/clear": {summary: "End the waits of a key and its account", out: Cleared{}},

		"GET /models":            {summary: "List the declared models, and all that are served", out: Models{}},
		"GET /models/{model}":    {summary: "Get a declared model", out: catalog.Model{}},
		"PUT /models/{model}":    {summary: "Declare a model, or override a built-in one", in: catalog.Model{}, out: catalog.Model{}},
		"DELETE /models/{model}": {summary: "Remove a declared model"},

		"GET /teams":           {summary: "List the teams", out: Teams{}},
		"GET /teams/{team}":    {summary: "Get a team", out: catalog.Team{}},
		"PUT /teams/{team}":    {summary: "Add or replace a team", in: catalog.Team{}, out: catalog.Team{}},
		"DELETE /teams/{team}": {summary: "Remove a team"},

		"GET /sso":    {summary: "Get how people sign in, without the client secret", out: catalog.SSO{}},
		"PUT /sso":    {summary: "Set how people sign in; an omitted secret is kept for the same issuer and client", in: catalog.SSO{}, out: catalog.SSO{}},
		"DELETE /sso": {summary: "Turn sign-in off, and with it every person's tokens and keys"},

		"GET /workloads":               {summary: "List the workloads", out: Workloads{}},
		"GET /workloads/{workload}":    {summary: "Get a workload", out: catalog.Workload{}},
		"PUT /workloads/{workload}":    {summary: "Add or replace a workload", in: catalog.Workload{}, out: catalog.Workload{}},
		"DELETE /workloads/{workload}": {summary: "Remove a workload, and end its tokens"},

		"GET /webhooks":                 {summary: "List the webhooks, without their URLs and secrets", out: Webhooks{}},
		"GET /webhooks/{webhook}":       {summary: "Get a webhook, without its URL and secret", out: catalog.Webhook{}},
		"PUT /webhooks/{webhook}":       {summary: "Add or replace a webhook; an omitted URL is kept, and so is a redacted secret", in: catalog.Webhook{}, out: catalog.Webhook{}},
		"DELETE /webhooks/{webhook}":    {summary: "Remove a webhook"},
		"POST /webhooks/{webhook}/test": {summary: "Send a webhook a test event", out: WebhookTest{}},

		"GET /clients":                  {summary: "List the clients", out: Clients{}},
		"GET /clients/{client}":         {summary: "Get a client", out: catalog.Client{}},
		"PUT /clients/{client}":         {summary: "Add or replace a client; an omitted key is kept, or else generated", in: catalog.Client{}, out: IssuedClient{}},
		"DELETE /clients/{client}":      {summary: "Remove a client"},
		"POST /clients/{client}/rotate": {summary: "Give a client a new key, with an overlap", in: Rotation{}, out: IssuedClient{}},
		"POST /clients/{client}/revoke": {summary: "End a client's keys, and keep its entry", out: IssuedClient{}},
		"GET /policy": {summary: "Check the patterns of a team or a client against what is served", out: PolicyCheck{}, query: []string{
			"models: patterns, separated by commas", "providers: like models", "team: the team whose own patterns bind as well",
		}},
		"GET /clients/{client}/reach": {summary: "Show everywhere that a client's requests can go, fallbacks included", out: pool.Reach{}},
		"GET /clients/{client}/setup": {summary: "Get the steps that point each agent at the gateway as this client", out: Setup{}, query: []string{
			"url: the address at which agents reach the gateway; required", "model: the model to begin with; by default auto",
		}},
	}
}

// ownOperations describes the routes under [MePrefix], each like an admin route.
func ownOperations() map[string]operation {
	like := func(id, summary string) operation {
		op := operations()[id]
		op.summary = summary
		return op
	}
	return map[string]operation{
		"":               like("GET /me", "Show who the client is, with its budgets"),
		"/usage":         like("GET /usage", "Total the client's requests, tokens and cost"),
		"/savings":       like("GET /savings", "Show what committed capacity took off the client's bill"),
		"/requests":      like("GET /requests", "List the client's requests, the latest first"),
		"/requests/{id}": like("GET /requests/{id}", "Explain one of the client's requests"),
		"/setup":         like("GET /clients/{client}/setup", "Get the steps that point each agent at the gateway"),
	}
}

func TestOpenAPIDocumentMatchesTheRoutes(t *testing.T) {
	described := operations()
	for _, rt := range new(API).routes() {
		id := rt.method + " " + strings.ReplaceAll(rt.path, "...}", "}")
		if _, ok := described[id]; !ok {
			t.Errorf("%s is served but not described; add it to operations in this file", id)
		}
		delete(described, id)
	}
	for id := range described {
		t.Errorf("%s is described but not served", id)
	}

	want, err := json.Marshal(document(t), json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		t.Fatal(err)
	}
	if want = append(want, '\n'); *update {
		if err := os.WriteFile("openapi.json", want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(want) != strings.ReplaceAll(openAPI, "\r\n", "\n") {
		t.Error("openapi.json no longer matches the routes and their types; run `go generate ./node/internal/admin`")
	}
}

type object = map[string]any

func document(t *testing.T) object {
	s := newSchemas(t)
	paths := map[string]object{}
	for _, rt := range new(API).routes() {
		method, path := rt.method, strings.ReplaceAll(rt.path, "...}", "}")
		if paths[path] == nil {
			paths[path] = object{}
		}
		described := s.operation(method, path, operations()[method+" "+path])
		described["description"] = "For the role " + either(rt.needs.roles()) + "."
		paths[path][strings.ToLower(method)] = described
	}
	for _, rt := range new(API).ownRoutes() {
		op, ok := ownOperations()[rt.path]
		if !ok {
			t.Errorf("%s is served but not described; add it to ownOperations in this file", MePrefix+rt.path)
		}
		described := s.operation(rt.method, MePrefix+rt.path, op)
		described["description"] = "For any client, with its key or access token. It shows only what is that client's own."
		described["tags"] = []string{"me"}
		paths[MePrefix+rt.path] = object{"servers": []object{{"url": "/"}}, strings.ToLower(rt.method): described}
	}
	return object{
		"openapi": "3.1.0",
		"info": object{
			"title": "Spillway admin API", "version": "1",
			"description": "Any node answers for the whole cluster. Entries have the fields of the configuration file, and may be sent as JSON or YAML.",
			"license":     object{"name": "Apache-2.0", "identifier": "Apache-2.0"},
		},
		"servers":  []object{{"url": Prefix}},
		"security": []object{{"adminToken": []string{}}},
		"paths":    paths,
		"components": object{
			"securitySchemes": object{"adminToken": object{"type": "http", "scheme": "bearer", "description": "The admin token, or the key or access token of a client that has a role."}},
			"responses":       object{"Error": object{"description": "A refusal, which says what to do.", "content": s.content(Error{})}},
			"schemas":         s.named,
		},
	}
}

func (s *schemas) operation(method, path string, op operation) object {
	text := object{"type": "string"}
	words := regexp.MustCompile(`\w+`).FindAllString(path, -1)
	var parameters []object
	for _, m := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(path, -1) {
		parameters = append(parameters, object{"name": m[1], "in": "path", "required": true, "schema": text})
	}
	for _, q := range op.query {
		name, meaning, _ := strings.Cut(q, ": ")
		parameters = append(parameters, object{"name": name, "in": "query", "description": meaning, "schema": text})
	}
	success := object{"description": "Done."}
	responses := object{"200": success, "default": object{"$ref": "#/components/responses/Error"}}
	if op.out == nil {
		responses["204"] = success
		delete(responses, "200")
	} else {
		success["content"] = s.content(op.out)
	}
	if op.unprocessable != nil {
		responses["422"] = object{"description": "There is nothing to try.", "content": s.content(op.unprocessable)}
	}

	_, isEntry := operations()[http.MethodPut+" "+path]
	if isEntry || slices.Contains([]string{"apply", "export", "restore", "rotate", "revoke"}, words[len(words)-1]) {
		if method != http.MethodDelete {
			success["headers"] = object{"ETag": object{"schema": text}}
		}
		if method != http.MethodGet {
			parameters = append(parameters, object{"name": "If-Match", "in": "header", "description": "Write only if the ETag is still this one; otherwise 412.", "schema": text})
		}
		if method == http.MethodPut && strings.HasSuffix(path, "}") {
			parameters = append(parameters, object{"name": "If-None-Match", "in": "header", "description": "With *, write only if the entry is new; otherwise 412.", "schema": text})
			responses["201"] = success
		}
	}
	result := object{
		"operationId": strings.ToLower(method) + "_" + strings.Join(words, "_"),
		"tags":        words[:1], "summary": op.summary, "responses": responses,
	}
	if len(parameters) > 0 {
		result["parameters"] = parameters
	}
	if op.in != nil {
		result["requestBody"] = object{"required": method == http.MethodPut || path == "/apply", "content": s.content(op.in)}
	}
	return result
}

func (s *schemas) content(body any) object {
	if media, ok := body.(mediaType); ok {
		return object{string(media): object{}}
	}
	return object{"application/json": object{"schema": s.of(reflect.TypeOf(body))}}
}
