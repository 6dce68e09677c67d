// Package peer is a node's peer port: one TCP port under mutual TLS, whose
// connections are told apart by ALPN. The certificate authority derives from
// the cluster secret, so there are no certificates to hand out or renew.
package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/cluster/internal/seal"
)

// A Protocol is one of the things that the port carries.
type Protocol string

// The protocols. All but Admission are only for nodes of the same cluster.
const (
	Admission Protocol = "admission"
	RPC       Protocol = "rpc"
	Raft      Protocol = "raft"
	NATS      Protocol = "nats"
	Gossip    Protocol = "gossip"
)

func protocols() []Protocol { return []Protocol{Admission, RPC, Raft, NATS, Gossip} }

const handshakeTimeout = 10 * time.Second

// The reasons that Dial refuses a peer.
var (
	ErrWrongSecret  = errors.New("the cluster secret does not match")
	ErrOtherCluster = errors.New("the nodes belong to different clusters")
)

// Config describes a port.
type Config struct {
	Listener net.Listener
	Secrets  []seal.Key // the current one first
	Self     Identity
	Logger   *slog.Logger
	// Called, if set, is told of each call that is refused because it comes
	// from a member of another cluster. It must not block.
	Called func(Caller)
	// Intercept, if set, wraps each accepted connection. Tests cut links with it.
	Intercept func(conn net.Conn, from Identity) net.Conn
}

// A Caller is a node that takes this one for a member of its cluster.
type Caller struct {
	Host string
	// Addr is its peer address, or "" if it has not shown that it holds the secret.
	Addr string
}

// A Port accepts and makes connections to peers.
type Port struct {
	config    Config
	dialer    net.Dialer
	creds     atomic.Pointer[credentials]
	listeners map[Protocol]*listener

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	conns map[*conn]struct{} // nil once closed
}

// New takes over config.Listener and begins to accept.
func New(config Config) (*Port, error) {
	creds, err := newCredentials(config.Secrets, config.Self)
	if err != nil {
		return nil, err
	}
	p := &Port{config: config, listeners: map[Protocol]*listener{}, conns: map[*conn]struct{}{}}
	p.creds.Store(creds)
	p.ctx, p.cancel = context.WithCancel(context.Background())
	for _, protocol := range protocols() {
		p.listeners[protocol] = newListener(p.ctx, config.Listener.Addr())
	}
	// Nodes that share a machine on 127.0.0.x call from their own addresses,
	// so that packet filters and captures can tell them apart.
	if addr, ok := config.Listener.Addr().(*net.TCPAddr); ok && addr.IP.IsLoopback() && addr.IP.To4() != nil && !addr.IP.Equal(net.IPv4(127, 0, 0, 1)) {
		p.dialer.LocalAddr = &net.TCPAddr{IP: addr.IP}
	}
	p.workers.Go(p.accept)
	return p, nil
}

// Enter makes this node one of a cluster, for connections made from now on.
func (p *Port) Enter(clusterID string) error {
	self := p.config.Self
	self.Cluster = clusterID
	creds, err := newCredentials(p.config.Secrets, self)
	if err != nil {
		return err
	}
	p.creds.Store(creds)
	return nil
}

// Listener returns the source of one protocol's incoming connections.
func (p *Port) Listener(protocol Protocol) net.Listener { return p.listeners[protocol] }

// TLSConfig is for a library that insists on making its own connections. It
// serves for both ends. Call it after Enter.
func (p *Port) TLSConfig(protocol Protocol) *tls.Config {
	creds := p.creds.Load()
	config := creds.client(protocol)
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) { return creds.server(hello), nil }
	return config
}

// Dial connects to addr. If node is not empty, only that node will do.
func (p *Port) Dial(ctx context.Context, protocol Protocol, addr, node string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()

	creds := p.creds.Load()
	dialer := tls.Dialer{NetDialer: &p.dialer, Config: creds.client(protocol)}
	c, err := dialer.DialContext(ctx, "tcp", addr)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return nil, ErrWrongSecret
	}
	if err != nil {
		return nil, err
	}
	remote := identify(c.(*tls.Conn).ConnectionState())
	switch {
	case node != "" && remote.Node != node:
		err = fmt.Errorf("%s is now another node", addr)
	case !creds.self.mayUse(protocol, remote):
		err = ErrOtherCluster
	default:
		return p.track(c, remote)
	}
	_ = c.Close()
	return nil, err
}

func (id Identity) mayUse(protocol Protocol, other Identity) bool {
	sameCluster := id.Cluster != "" && id.Cluster == other.Cluster
	return protocol == Admission || sameCluster
}

func (p *Port) accept() {
	for p.ctx.Err() == nil {
		raw, err := p.config.Listener.Accept()
		if err != nil { // closed, or out of file descriptors for now
			select {
			case <-p.ctx.Done():
			case <-time.After(50 * time.Millisecond):
			}
			continue
		}
		p.workers.Go(func() {
			if err := p.handshake(raw); err != nil {
				_ = raw.Close()
				p.config.Logger.Debug("refused a connection to the peer port", "from", raw.RemoteAddr(), "error", err)
			}
		})
	}
}

// handshake verifies a caller and hands it to its protocol's listener.
func (p *Port) handshake(raw net.Conn) error {
	ctx, cancel := context.WithTimeout(p.ctx, handshakeTimeout)
	defer cancel()

	creds := p.creds.Load()
	host, _, _ := net.SplitHostPort(raw.RemoteAddr().String())
	secured := tls.Server(raw, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if creds.hasOtherSecret(hello) {
				p.called(Caller{Host: host})
			}
			return creds.server(hello), nil
		},
	})
	if err := secured.HandshakeContext(ctx); err != nil {
		return err
	}
	state := secured.ConnectionState()
	protocol := Protocol(state.NegotiatedProtocol)
	remote := identify(state)
	if p.listeners[protocol] == nil {
		return errors.New("no protocol was named")
	}
	if !creds.self.mayUse(protocol, remote) {
		_, port, _ := net.SplitHostPort(raw.LocalAddr().String()) // nodes mostly share one
		p.called(Caller{Host: host, Addr: cmp.Or(remote.Addr, net.JoinHostPort(host, port))})
		return ErrOtherCluster
	}
	var c net.Conn = secured
	if p.config.Intercept != nil {
		c = p.config.Intercept(c, remote)
	}
	c, err := p.track(c, remote)
	if err != nil {
		return err
	}
	return p.listeners[protocol].offer(ctx, c)
}

func (p *Port) called(caller Caller) {
	if p.config.Called != nil {
		p.config.Called(caller)
	}
}

// Close closes the port and every connection made through it. It may be called again.
func (p *Port) Close() error {
	if p.ctx.Err() != nil {
		return nil
	}
	p.cancel()
	err := p.config.Listener.Close()
	p.mu.Lock()
	conns := p.conns
	p.conns = nil
	p.mu.Unlock()
	for c := range conns {
		c.abort()
	}
	p.workers.Wait()
	return err
}
