package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/spillway-gateway/spillway/cluster/internal/datadir"
	"github.com/spillway-gateway/spillway/cluster/internal/peer"
)

// A founder that has no seeds and loses its disk looks like a new node. But its
// peers go on calling its address, at least once a second. So a node listens
// for them before it founds a cluster, and afterwards in case they were away.

const (
	// listenTimeout is how long a node with no other seed listens before it founds a cluster.
	listenTimeout = 1500 * time.Millisecond
	// unverifiedLife is how long a stray call with another secret counts. Former peers call
	// again much sooner, even if each call of theirs first waits for a dead node.
	unverifiedLife = 10 * time.Second
	maxCallers     = 8
)

// callers are the members of other clusters that have called this node.
type callers struct {
	mu    sync.Mutex
	addrs []string // the peer addresses of those that hold this node's secret
	// unverified is the host of one that does not. Anyone could pass for such a node.
	unverified   string
	unverifiedAt time.Time // its latest call
	// repeated is set for good once such calls are more than a stray one. Former
	// peers give up after an hour, and this node must not found a cluster then.
	repeated  bool
	firstCall time.Time // of those that are no further apart than unverifiedLife
}

func (c *callers) add(caller peer.Caller, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case caller.Addr == "":
		if now.Sub(c.unverifiedAt) >= unverifiedLife {
			c.firstCall = now
		}
		c.repeated = c.repeated || now.Sub(c.firstCall) > listenTimeout
		c.unverified = caller.Host
		c.unverifiedAt = now
	case !slices.Contains(c.addrs, caller.Addr):
		c.addrs = append(c.addrs, caller.Addr)
		c.addrs = c.addrs[max(0, len(c.addrs)-maxCallers):]
	}
}

// list returns the callers. unverified is "" unless such a node has called lately, or repeatedly.
func (c *callers) list(now time.Time) (addrs []string, unverified string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.repeated || now.Sub(c.unverifiedAt) < unverifiedLife {
		unverified = c.unverified
	}
	return slices.Clone(c.addrs), unverified
}

func (c *callers) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addrs = nil
}

// recordCaller ignores calls to a port that was taken at random, which are meant for its last user.
func (c *Cluster) recordCaller(caller peer.Caller) {
	if c.reusesAddress {
		c.callers.add(caller, time.Now())
	}
}

// notedPort returns the port in the port file, or 0.
func (c *Cluster) notedPort() int {
	text, _ := os.ReadFile(c.config.PortFile)
	port, _ := strconv.Atoi(string(text))
	return port
}

// notePort keeps the port file for as long as there are peers to miss this node.
func (c *Cluster) notePort(hasPeers bool) {
	path := c.config.PortFile
	port := c.sockets.Port()
	switch {
	case path == "" || c.config.Bind != "":
	case !hasPeers:
		_ = os.Remove(path) // if it stays, it only delays a first start
	case c.notedPort() != port:
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), datadir.WriteFile(path, []byte(strconv.Itoa(port)))); err != nil {
			c.logger.Warn("cannot note the peer port; set cluster.bind, so that peers find this node if it loses its data", "error", err)
		}
	}
}

var errListening = errors.New("listening for former peers")

// whyNotNew returns nil if a node whose seeds let it found a cluster has no sign
// that it belonged to one before.
func (c *Cluster) whyNotNew(greetings []greeting, listened time.Duration) error {
	addrs, unverified := c.callers.list(time.Now())
	// A secret that is configured outlasts the disk, so former peers would have it too.
	mayHaveLostSecret := c.config.Secret.IsZero()
	alone := !slices.ContainsFunc(greetings, func(g greeting) bool { return !g.self })
	switch {
	case len(addrs) > 0:
		return fmt.Errorf("the node at %s counts this address among its cluster, which this node will join; if it cannot, set cluster.seeds", addrs[0])
	case unverified != "" && mayHaveLostSecret:
		return fmt.Errorf("%s, or give this node a cluster.secret", unverifiedAdvice(unverified))
	case alone && c.reusesAddress && listened < listenTimeout:
		return errListening
	default:
		return nil
	}
}

func unverifiedAdvice(host string) string {
	return fmt.Sprintf("a node at %s, which has another cluster secret, calls this address as one of its peers; "+
		"if this node has lost its data, start it with an empty data directory and the command that `spillway cluster invite` prints there; "+
		"if it is meant to be new, run `spillway cluster remove` there and restart it", host)
}

// watchCallers finds out if this node has founded a second cluster beside its
// former peers. Only an operator can say which catalog to keep, so it steps aside.
func (c *Cluster) watchCallers() {
	warned := false // only once, since anyone can call from any number of hosts
	for pause(c.ctx, upkeepInterval) {
		addrs, unverified := c.callers.list(time.Now())
		c.callers.forget()
		v := c.view.Load()
		if unverified != "" && len(v.members) == 1 && !warned {
			warned = true
			c.notify("This node may be running a second cluster: " + unverifiedAdvice(unverified) + ".")
		}
		for _, g := range c.greet(c.ctx, addrs) {
			if v.isListedBy(g) {
				c.setDuplicate(fmt.Sprintf("It runs a second cluster, while that of the node at %s still lists it as %s, so it has probably lost its data. "+
					"To rejoin, %s. To keep it apart, run `spillway cluster remove %[2]s` there and restart it.", g.addr, g.hello.ListedAs, c.rejoinAdvice()))
				return
			}
		}
	}
}

// isListedBy reports whether a greeting came from a larger cluster that has this
// node on its roster. A cluster that this one was recovered from does not count.
func (v *view) isListedBy(g greeting) bool {
	theirs := g.hello.GetClusterId()
	if theirs == "" || theirs == v.state.ClusterId || slices.Contains(v.state.Barred, theirs) {
		return false
	}
	// An address may pass to a node of another cluster, but then hardly with its name.
	byName := g.hello.ListedAs == v.self.Name
	byAddress := g.hello.ListedAs != "" && len(v.members) == 1
	larger := int(g.hello.Members) > len(v.members)
	return (byName || byAddress) && larger
}
