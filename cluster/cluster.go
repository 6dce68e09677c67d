package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/cluster/internal/address"
	"github.com/spillway-gateway/spillway/cluster/internal/bus"
	"github.com/spillway-gateway/spillway/cluster/internal/datadir"
	"github.com/spillway-gateway/spillway/cluster/internal/gossip"
	"github.com/spillway-gateway/spillway/cluster/internal/peer"
	"github.com/spillway-gateway/spillway/cluster/internal/seal"
	"github.com/spillway-gateway/spillway/cluster/internal/store"
	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

// A Cluster is this node's place in a cluster. Its methods are safe for
// concurrent use, except that Close must not overlap Start.
type Cluster struct {
	config  Config
	logger  *slog.Logger
	dir     *datadir.Dir
	keys    keyring
	self    peer.Identity // without the cluster's id, which the view has
	process string        // see clusterpb.HelloResponse
	addr    string        // advertised
	sockets address.Sockets
	port    *peer.Port
	rpc     *rpc
	// reusesAddress means that this node may have had the same address before it lost
	// its data, so that former peers may call it there.
	reusesAddress bool

	// These appear during Start, while peers may already be calling.
	dataKey atomic.Pointer[seal.Key]
	store   atomic.Pointer[store.Store]
	gossip  atomic.Pointer[gossip.Gossip]
	bus     atomic.Pointer[bus.Bus]

	view       atomic.Pointer[view]
	viewMu     sync.Mutex    // held to replace the view
	wake       chan struct{} // has watch refresh the view now
	mayFound   atomic.Bool   // it has no state, and no earlier seed has answered
	triedPeers atomic.Bool   // gossip has tried every peer once
	draining   atomic.Bool
	deaths     atomic.Uint64 // peers that fell silent without leaving

	findings   findings
	lag        lag
	callers    callers
	leaderHint atomic.Pointer[leaderHint]
	displaced  atomic.Bool // a copy of this node runs, and this one is to stop

	subscribeMu sync.Mutex
	pending     []subscription // until there is a bus

	failed  chan error
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup
	close   func() error
}

// Open locks and reads the data directory, and binds the peer port.
func Open(config Config) (*Cluster, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	if config.DataDir == "" {
		return nil, errors.New("a node needs a data directory")
	}
	dir, err := datadir.Open(config.DataDir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		config: config, logger: config.Logger, dir: dir, process: datadir.NewID(),
		wake: make(chan struct{}, 1), failed: make(chan error, 1),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.close = sync.OnceValue(c.shutdown)
	if err := c.open(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) open() error {
	id := &c.dir.Identity
	state, err := c.load()
	if err != nil {
		return err
	}
	if err := c.listen(); err != nil {
		return err
	}
	if c.dir.Damaged != "" {
		c.notify(fmt.Sprintf("%s was missing or damaged. This node's identity was read from the other copy, and nothing is lost. Check the disk.", c.dir.Damaged))
	}
	id.Starts = nextStart(id.Starts)
	// A node that has a catalog can serve it, whatever the disk.
	err = c.saveIdentity()
	if err != nil && id.ClusterID == "" {
		return fmt.Errorf("write to the data directory: %w", err)
	}
	c.self = peer.Identity{Node: id.NodeID, Start: id.Starts, Addr: c.addr}
	c.mayFound.Store(id.ClusterID == "")
	c.refresh(state)

	c.port, err = peer.New(peer.Config{
		Listener: c.sockets.TCP, Secrets: c.keys.shared, Self: c.self,
		Logger: c.logger, Called: c.recordCaller, Intercept: c.config.interceptConn,
	})
	if err != nil {
		return err
	}
	c.rpc = newRPC(c)
	return nil
}

// load reads the keys and the applied state, which is empty on a new node.
func (c *Cluster) load() (*store.State, error) {
	id := &c.dir.Identity
	var err error
	c.keys, err = loadKeyring(c.config, id.ClusterID != "")
	if err != nil || id.ClusterID == "" {
		return store.NewState(&clusterpb.State{}), err
	}
	key, err := c.keys.unlock(c.config.DataDir, *id)
	if err != nil {
		return nil, err
	}
	state, err := store.Load(c.dir.Store(id.ClusterID), key)
	if err != nil {
		return nil, c.explain(err)
	}
	c.dataKey.Store(&key)
	id.DataKey = c.keys.shared[0].Wrap(key) // from now on the previous secrets can go
	return state, nil
}

// rejoinAdvice is the advice for a node whose state is of no more use.
func (c *Cluster) rejoinAdvice() string {
	return fmt.Sprintf("move %s away and start again to join as a new node", datadir.Path(c.config.DataDir))
}

func (c *Cluster) listen() (err error) {
	if c.config.Bind != "" {
		c.sockets, err = address.Listen(c.config.Bind)
	} else {
		// The same port as last time, if it is free, since an invitation names it.
		port := c.dir.Identity.Port
		if port == 0 {
			port = c.notedPort()
		}
		c.sockets, err = address.Listen(net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
		if err != nil {
			c.sockets, err = address.Listen("127.0.0.1:0")
		}
		if err == nil {
			c.dir.Identity.Port = c.sockets.Port()
		}
	}
	if err != nil {
		return fmt.Errorf("open the peer port (cluster.bind): %w", err)
	}
	c.reusesAddress = c.config.Bind != "" || c.sockets.Port() == c.notedPort()
	if c.config.interceptSocket != nil {
		c.sockets.UDP = c.config.interceptSocket(c.sockets.UDP)
	}
	c.addr = c.config.Advertise
	if c.addr == "" {
		ctx, cancel := context.WithTimeout(c.ctx, greetTimeout)
		defer cancel()
		c.addr = c.sockets.Reachable(c.resolveAll(ctx, c.config.Seeds))
	}
	return nil
}

// Failed yields an error if this node can no longer take part: it was removed,
// a copy of it runs, or its release is too old. The process should then stop.
func (c *Cluster) Failed() <-chan error { return c.failed }

func (c *Cluster) fail(err error) {
	select {
	case c.failed <- err:
	default:
	}
}

// ID returns the cluster's id, or "" until the node has founded or joined one.
func (c *Cluster) ID() string { return c.view.Load().state.ClusterId }

// HashKey returns a secret for keyed hashes. It is the same on every node, and
// outlasts a change of the cluster secret. It is nil while ID is empty.
func (c *Cluster) HashKey() []byte {
	if key := c.dataKey.Load(); key != nil {
		return key.Derive("hash").Bytes()
	}
	return nil
}

// Close stops the node and releases its data directory. Unless Leave came
// first, the others see a crash.
func (c *Cluster) Close() error { return c.close() }

func (c *Cluster) shutdown() error {
	var errs []error
	g := c.gossip.Load()
	if g != nil && c.draining.Load() {
		g.Leave()
	}
	c.cancel()
	if c.port != nil {
		errs = append(errs, c.port.Close()) // first, so that nothing below waits on a peer
		c.rpc.close()
	} else if c.sockets.TCP != nil {
		errs = append(errs, c.sockets.TCP.Close())
	}
	c.workers.Wait()
	if g != nil {
		errs = append(errs, g.Close())
	} else if c.sockets.UDP != nil {
		_ = c.sockets.UDP.Close() // gossip closes it when it fails to start
	}
	if b := c.bus.Load(); b != nil {
		b.Close()
	}
	if s := c.store.Load(); s != nil {
		errs = append(errs, s.Close())
	}
	return errors.Join(append(errs, c.dir.Close())...)
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
