// Package demo runs a cluster that can be broken at will: three real nodes,
// simulated providers and simulated agents, all on loopback.
//
// The nodes are ordinary ones and know nothing of it. The controls belong to
// this process, which also stands in front of the nodes as a load balancer.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/bench/internal/fleet"
	"github.com/spillway-gateway/spillway/bench/internal/load"
)

// A Demo is a running demonstration.
type Demo struct {
	// URL is the address in front of the nodes.
	URL string
	// ClientKey is the visitor's own.
	ClientKey string

	fleet *fleet.Fleet
	labs  []*lab
	// say tells the visitor what has been done.
	say func(string)

	answered, retried, failed atomic.Int64
	// power is held while a node is killed or revived.
	power sync.Mutex
	// starting is the node that is being revived, and is not yet ready.
	starting atomic.Pointer[fleet.Node]

	client  *load.Client
	agents  *load.Group
	servers []*http.Server
	workers sync.WaitGroup
}

const nodes = 3

// Start starts a demo on a loopback port, or on any if port is 0. The context
// bounds the start only.
func Start(ctx context.Context, port uint16, say func(string)) (*Demo, error) {
	d := &Demo{say: say, labs: newLabs(), ClientKey: newKey(), client: load.NewClient()}
	d.agents = load.NewGroup(context.WithoutCancel(ctx), load.UntilStopped)
	if err := d.start(ctx, port); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Demo) start(ctx context.Context, port uint16) (err error) {
	front, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return fmt.Errorf("%w; choose another with --port", err)
	}
	defer func() {
		if err != nil {
			_ = front.Close()
		}
	}()
	for _, l := range d.labs {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		l.url = d.serve(listener, l)
	}
	agents := newAgents()
	if d.fleet, err = fleet.Start(ctx, fleet.Config{Nodes: nodes, Regions: []string{"us-east", "us-west", "eu-west"}, File: d.file(agents)}); err != nil {
		return err
	}
	if err := d.fleet.AwaitVoters(ctx, nodes); err != nil {
		return err
	}
	d.URL = d.serve(front, d.frontDoor())
	for _, a := range agents {
		d.agents.Loop(func(ctx context.Context, _ int) error {
			a.converse(ctx, d)
			return nil
		})
	}
	return nil
}

func (d *Demo) serve(listener net.Listener, handler http.Handler) (url string) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: silent()}
	d.servers = append(d.servers, server)
	d.workers.Go(func() { _ = server.Serve(listener) }) // ends when it is closed
	return "http://" + listener.Addr().String()
}

// silent drops what the HTTP library says of cut connections, which are intended.
func silent() *log.Logger { return slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) }

// file returns the nodes' configuration.
func (d *Demo) file(agents []agent) string {
	var b strings.Builder
	b.WriteString("providers:\n")
	for _, l := range d.labs {
		fmt.Fprintf(&b, "  %s:\n    base_url: %s\n", l.name, l.url)
		for _, line := range l.settings {
			fmt.Fprintf(&b, "    %s\n", line)
		}
		b.WriteString("    keys:\n")
		for _, k := range l.keys {
			fmt.Fprintf(&b, "      - {name: %s, secret: %s, account: %s, team: %q}\n", k.name, l.secret(k.name), k.account, k.team)
		}
	}
	fmt.Fprintf(&b, `models:
  sonnet: {alias: claude-sonnet-5}
  gpt-5.5: {targets: [reserved/gpt-5.5, openai/gpt-5.5]}
teams:
  platform: {weight: 2, budget: {usd: 2000, per: day}}
  product: {budget: {usd: 1500, per: day}}
  research: {budget: {usd: 1000, per: day}}
clients:
  you: {key: %s, budget: {usd: 5, per: day}}
`, d.ClientKey)
	for _, a := range agents {
		fmt.Fprintf(&b, "  %s: {key: %s, team: %s, tags: {repo: acme/%[1]s}}\n", a.client, a.key, a.team)
	}
	return b.String()
}

// Link returns the dashboard's address, signed in.
func (d *Demo) Link() string { return d.URL + "/ui/#/overview?range=5m&token=" + d.fleet.AdminToken }

// Close ends everything that the demo started, and removes its files.
func (d *Demo) Close() (err error) {
	d.agents.Cancel()
	d.client.Close()
	for _, server := range d.servers {
		err = errors.Join(err, server.Close())
	}
	d.workers.Wait()
	d.power.Lock() // so that no node is being revived
	defer d.power.Unlock()
	if d.fleet != nil {
		err = errors.Join(err, d.fleet.Close())
	}
	return err
}
