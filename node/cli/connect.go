package cli

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/spillway-gateway/spillway/node/internal/admin"
	"github.com/spillway-gateway/spillway/node/internal/config"
	"github.com/spillway-gateway/spillway/node/internal/forward"
	"github.com/spillway-gateway/spillway/node/internal/local"
)

// A gateway is a node that a command talks to.
type gateway struct {
	url string
	// others are the rest of the nodes that SPILLWAY_URL lists.
	others []string
	// token opens the admin API, and is "" if the user gave none. It is the admin
	// token, unless asClient is set: then the client's role decides what it opens.
	token    string
	asClient bool
	// tokens, if the user has a login, stands in for a client key.
	tokens tokenSource
	client *http.Client
	// dataDir is set for a node on this machine.
	dataDir string
	// actor is how the audit trail names the user.
	actor string
	// own sends calls to the routes at which a client reads about itself.
	own bool
}

// connect finds the first node that is ready of those that SPILLWAY_URL lists. With
// none listed, it is that of the user's last login, or else the one that they
// started last on this machine. A credential in a variable beats a login.
func (p *process) connect(ctx context.Context) (*gateway, error) {
	nodes, err := p.parseNodes("")
	if err != nil {
		return nil, err
	}
	hasKey, hasAdminToken := p.secret("SPILLWAY_API_KEY") != "", p.secret("SPILLWAY_ADMIN_TOKEN") != ""
	person := p.findLogin(nodes)
	if person != nil && !hasKey && !hasAdminToken {
		nodes = person.Gateway.Nodes
	}
	g, err := p.connectAmong(ctx, nodes)
	if errors.Is(err, errNoNode) && person != nil {
		nodes = person.Gateway.Nodes
		g, err = p.connectAmong(ctx, nodes)
	}
	if err != nil || hasKey {
		return g, err
	}
	// A job's own token does not displace the keys of a node on its machine.
	signedInThere := person != nil && len(nodes) > 0
	if g.dataDir != "" && !signedInThere {
		return g, nil
	}
	g.tokens = p.findTokens(nodes)
	if g.tokens != nil && !hasAdminToken {
		g.asClient = true
	}
	return g, nil
}

func (p *process) secret(variable string) string { return strings.TrimSpace(p.getenv(variable)) }

// connectAmong finds the first of some nodes that is ready, or with none the one on this machine.
func (p *process) connectAmong(ctx context.Context, nodes []string) (g *gateway, err error) {
	var want string
	if len(nodes) > 0 {
		if want, err = forward.Pick(ctx, newClient(nil).Transport, nodes); err != nil {
			return nil, err
		}
	}
	if g, err = p.connectTo(ctx, want); err != nil {
		return nil, err
	}
	g.others = slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return node == g.url })
	return g, nil
}

// connectTo finds the node at a URL, or with none the one on this machine.
func (p *process) connectTo(ctx context.Context, want string) (*gateway, error) {
	if token := p.secret("SPILLWAY_ADMIN_TOKEN"); want != "" && token != "" {
		return &gateway{url: want, token: token, client: newClient(nil), actor: p.actor()}, nil
	}

	stateDir, _ := config.StateDir(p.getenv) // with none there are no cards
	for _, card := range local.Cards(stateDir) {
		if want != "" && want != card.URL {
			continue
		}
		g := &gateway{url: card.URL, token: card.Token, dataDir: card.DataDir, client: newClient(card.Certificate), actor: p.actor()}
		switch instance, err := g.instance(ctx); {
		case instance == card.Instance:
			return g, nil
		case err == nil || errors.Is(err, syscall.ECONNREFUSED):
			card.Withdraw(stateDir)
		}
	}
	if want != "" {
		return &gateway{url: want, token: p.secret("SPILLWAY_API_KEY"), asClient: true, client: newClient(nil)}, nil
	}
	return nil, fmt.Errorf("%w and SPILLWAY_ADMIN_TOKEN", errNoNode)
}

var errNoNode = errors.New("no node of yours is running on this machine; start one with `spillway serve`, sign in to one with `spillway login URL`, or set SPILLWAY_URL")

// newClient returns a client that trusts the system's authorities, or else only
// the given certificate, whatever its names.
func newClient(certificate []byte) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if certificate != nil {
		transport.TLSClientConfig = &tls.Config{
			InsecureSkipVerify: true, // replaced by the comparison below
			VerifyPeerCertificate: func(presented [][]byte, _ [][]*x509.Certificate) error {
				if len(presented) == 0 || !bytes.Equal(presented[0], certificate) {
					return errors.New("the certificate is not the node's")
				}
				return nil
			},
		}
	}
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// instance returns the run of the node that is listening at the gateway's URL.
func (g *gateway) instance(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, g.url+"/healthz", nil)
	if err != nil {
		return "", err
	}
	resp, err := g.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	return resp.Header.Get(local.InstanceHeader), nil
}

// send calls the admin API. A refusal is returned as an [*admin.Error].
func (g *gateway) send(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	token := g.token
	if g.asClient && g.tokens != nil {
		var err error
		if token, err = g.tokens.Token(ctx, ""); err != nil {
			return nil, err
		}
	}
	if token == "" {
		return nil, fmt.Errorf("set SPILLWAY_ADMIN_TOKEN to the admin token of %s; unless its admin_token is set, that is in the file %s in its data directory. Or sign in with `spillway login`, or set SPILLWAY_API_KEY to your own key", g.url, config.AdminTokenFile)
	}
	prefix := admin.Prefix
	if g.own {
		prefix = admin.MePrefix
	}
	req, err := http.NewRequestWithContext(ctx, method, g.url+prefix+path, body)
	if err != nil {
		return nil, err
	}
	if header != nil {
		req.Header = header.Clone()
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set(admin.ActorHeader, g.actor)
	resp, err := g.client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach the node at %s: %w", g.url, failed.Err)
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp, nil
	}
	defer resp.Body.Close()
	refusal := &admin.Error{Status: resp.StatusCode}
	switch err := json.UnmarshalRead(io.LimitReader(resp.Body, 1<<20), refusal); {
	case err != nil || refusal.Detail.Message == "":
		refusal.Detail.Message = fmt.Sprintf("%s answered %s; is it a Spillway node?", g.url, resp.Status)
	case resp.StatusCode == http.StatusUnauthorized && !g.asClient:
		refusal.Detail.Message = fmt.Sprintf("%s refused SPILLWAY_ADMIN_TOKEN; it takes the admin token, not a client key", g.url)
	}
	return nil, refusal
}

// call sends in as JSON, unless it is nil, and returns the reply.
func call[Out, In any](ctx context.Context, g *gateway, method, path string, in *In) (out Out, err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in, jsontext.AllowInvalidUTF8(true)); err != nil {
			return out, err
		}
	}
	resp, err := g.send(ctx, method, path, http.Header{"Content-Type": {"application/json"}}, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	defer resp.Body.Close()
	if err := json.UnmarshalRead(resp.Body, &out, jsontext.AllowInvalidUTF8(true)); err != nil {
		return out, fmt.Errorf("the reply of %s cannot be read; is it a Spillway node? (%w)", g.url, err)
	}
	return out, nil
}

func get[Out any](ctx context.Context, g *gateway, path string) (Out, error) {
	return call[Out, struct{}](ctx, g, http.MethodGet, path, nil)
}

// pathOf joins the parts of an admin path, escaping each.
func pathOf(parts ...string) string {
	var path strings.Builder
	for _, part := range parts {
		path.WriteString("/" + url.PathEscape(part))
	}
	return path.String()
}
