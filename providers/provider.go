package providers

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/providers/internal/cloud"
	"github.com/spillway-gateway/spillway/providers/internal/mute"
	"github.com/spillway-gateway/spillway/providers/internal/profile"
)

// Config says how to reach a provider. A zero field takes its default.
type Config struct {
	Name     string   // for messages
	Profile  string   // the built-in provider whose rules apply; "" for a generic one
	Protocol Protocol // pins the upstream protocol
	BaseURL  string

	Headers map[string]string // sent with every request
	Proxy   string            // a URL; by default HTTPS_PROXY and its like apply
	CAFile  string            // PEM certificates to trust beside the system's

	CloudRegion, CloudProject string
	CloudEndpoint             string // Bedrock's: runtime or mantle

	ConnectTimeout time.Duration // to connect, and again to shake hands
	HeaderTimeout  time.Duration // from the start of a call to the reply's headers
	IdleTimeout    time.Duration // between two reads of the reply
	MaxEventBytes  int
	// FirstContentTimeout runs from the start of a call to its stream's first content.
	// Its default, and that of IdleTimeout, follow each attempt's [Patience].
	FirstContentTimeout time.Duration
}

const (
	defaultConnectTimeout = 10 * time.Second
	defaultIdleTimeout    = 5 * time.Minute
	defaultMaxEventBytes  = 32 << 20

	// Most providers send a stream's headers at once, and some with its first
	// token. Those of any other reply come when all of it is ready.
	streamHeaderTimeout     = time.Minute
	slowStreamHeaderTimeout = 5 * time.Minute
	wholeHeaderTimeout      = 10 * time.Minute
)

// A Provider calls one service, with whichever key it is given. It is safe for
// concurrent use.
type Provider struct {
	config    Config
	profile   profile.Profile
	rules     *profile.Rulebook
	repairs   *repairMemory
	address   address
	headers   http.Header
	transport *http.Transport
	carrier   http.RoundTripper // of its calls: transport, unless Through chose another

	aws    *cloud.AWS    // only for Bedrock
	google *cloud.Google // only for Vertex
	azure  *cloud.Azure  // only for Azure
	// runtime is the same provider at Bedrock's other endpoint, if the choice is left to each model's id.
	runtime *Provider
}

// A Model is what is known of a provider's model. Zero means unknown.
type Model struct {
	// ID is the provider's name for it. Base is the model that it runs, if ID does not say.
	ID, Base                       string
	ContextWindow, MaxOutput       int
	Reasoning, Temperature, Vision *bool
	Efforts                        []string
	ReasoningField                 string
}

// New checks a configuration and returns its provider. It does no network I/O.
func New(c Config) (*Provider, error) {
	prof, ok := profile.Find(c.Profile)
	if !ok {
		return nil, fmt.Errorf("no built-in provider is named %q", c.Profile)
	}
	if c.Protocol != "" && upstreamOf(c.Protocol) == nil {
		return nil, fmt.Errorf("protocol is %q; use messages, chat, responses or gemini", c.Protocol)
	}
	c.Name = cmp.Or(c.Name, prof.Name, "the provider")
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, defaultConnectTimeout)
	c.MaxEventBytes = cmp.Or(c.MaxEventBytes, defaultMaxEventBytes)

	p := &Provider{config: c, profile: prof, rules: profile.NewRulebook(prof.Name), repairs: new(repairMemory)}
	var err error
	if p.address, err = newAddress(c, &p.profile); err != nil {
		return nil, err
	}
	if p.headers, err = configuredHeaders(c.Headers); err != nil {
		return nil, err
	}
	if p.transport, err = newTransport(c); err != nil {
		return nil, err
	}
	p.carrier = p.transport
	switch prof.Cloud {
	case profile.Bedrock:
		p.aws = cloud.NewAWS(p.address.region)
		if err := p.chooseEndpoint(); err != nil {
			return nil, err
		}
	case profile.Azure:
		p.azure = cloud.NewAzure(p.transport)
	case profile.Vertex:
		p.google = cloud.NewGoogle(p.transport)
	}
	return p, nil
}

// Close closes the idle connections. Requests in flight finish.
func (p *Provider) Close() { p.transport.CloseIdleConnections() }

// Transport returns the provider's own connections, with its proxy and its CA.
func (p *Provider) Transport() http.RoundTripper { return p.transport }

// Through returns a cheap copy of the provider whose calls are carried by rt,
// key and all. Unless rt reports [net/http/httptrace.ClientTrace.GotConn], its
// errors count as Unreachable.
func (p *Provider) Through(rt http.RoundTripper) *Provider {
	through := *p
	through.carrier = rt
	return &through
}

// Metering returns how the provider counts a model's use against its limits.
func (p *Provider) Metering(modelID string) Metering {
	m, group := p.profile.Metering(modelID)
	var long time.Duration
	if p.rules.For(p.upstreamFor(Messages, modelID).Spec().Name, profile.Model{ID: modelID}).LongCache {
		long = time.Hour
	}
	return Metering{
		Group:            cmp.Or(group, "all"),
		CacheReadsCount:  !m.CacheReadsFree,
		ChargesOutputCap: m.ChargesOutputCap,
		Ramps:            m.Ramps,
		CacheTTL:         m.CacheTTL,
		LongCacheTTL:     long,
	}
}

func (p *Provider) headerTimeout(stream bool) time.Duration {
	switch {
	case p.config.HeaderTimeout > 0:
		return p.config.HeaderTimeout
	case !stream:
		return wholeHeaderTimeout
	case p.profile.SlowHeaders:
		return slowStreamHeaderTimeout
	}
	return streamHeaderTimeout
}

func newTransport(c Config) (*http.Transport, error) {
	const idleConnections = 1024 // Over HTTP/1.1 each stream takes one.
	t := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         mute.Dial(&net.Dialer{Timeout: c.ConnectTimeout}),
		TLSHandshakeTimeout: c.ConnectTimeout,
		ForceAttemptHTTP2:   true,
		// Without pings, a dead connection would take every stream on it to its deadline.
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     50 * time.Second, // Load balancers commonly hang up at 60.
		TLSClientConfig:     &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(0), MinVersion: tls.VersionTLS12},
		DisableCompression:  true, // Compressors hold events back.
	}
	if c.Proxy != "" {
		// The URL may hold a password, so the error does not quote it.
		proxy, err := url.Parse(c.Proxy)
		if err != nil || proxy.Host == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) {
			return nil, errors.New("proxy must be a URL that begins http://, https:// or socks5://")
		}
		t.Proxy = http.ProxyURL(proxy)
	}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading ca_file: %w", err)
		}
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file %s holds no PEM certificate", c.CAFile)
		}
		t.TLSClientConfig.RootCAs = roots
	}
	return t, nil
}
