// Package node runs one Spillway node. It is the only place where the cluster,
// the rate limits and the providers meet, and holds nothing but their wiring
// and lifetime.
package node

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/cluster"
	"github.com/spillway-gateway/spillway/node/internal/auth"
	"github.com/spillway-gateway/spillway/node/internal/auto"
	"github.com/spillway-gateway/spillway/node/internal/background"
	"github.com/spillway-gateway/spillway/node/internal/budget"
	"github.com/spillway-gateway/spillway/node/internal/config"
	"github.com/spillway-gateway/spillway/node/internal/edit"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/local"
	"github.com/spillway-gateway/spillway/node/internal/memlimit"
	"github.com/spillway-gateway/spillway/node/internal/pool"
	"github.com/spillway-gateway/spillway/node/internal/probe"
	"github.com/spillway-gateway/spillway/node/internal/promptcache"
	"github.com/spillway-gateway/spillway/node/internal/quota"
	"github.com/spillway-gateway/spillway/node/internal/relay"
	"github.com/spillway-gateway/spillway/node/internal/router"
	"github.com/spillway-gateway/spillway/node/internal/signin"
	"github.com/spillway-gateway/spillway/node/internal/telemetry"
	"github.com/spillway-gateway/spillway/node/internal/webhook"
)

// Options are all that a node takes from its process.
type Options struct {
	// ConfigFile is the path of the configuration, or "" for none.
	ConfigFile string
	// Flags override settings. They are keyed by flag name, without dashes in front.
	Flags  map[string]string
	Getenv func(string) string
	// Stdout gets the start-up message, and Stderr the log.
	Stdout, Stderr io.Writer
	// Reload makes the node read its configuration again.
	Reload  <-chan os.Signal
	Version string
}

type node struct {
	Options
	settings config.Settings
	log      *slog.Logger
	card     local.Card

	memory   *memlimit.Limit
	cluster  *cluster.Cluster
	ledger   *ledger.Ledger
	budgets  *budget.Service
	quota    *quota.Service
	relay    *relay.Relay
	pool     *pool.Pool
	probes   *probe.Prober
	router   *router.Router
	detached *background.Service
	webhooks *webhook.Service
	observer *telemetry.Observer
	callers  *auth.Authenticator
	signIn   *signin.Server
	server   *server

	// founded is set if this run founded the cluster.
	founded bool
	// notices are what it found amiss when it started.
	notices []string
	// served counts the requests that got a provider's reply.
	served atomic.Uint64
	// configErrors are why this node, and others, last refused their configuration.
	configErrors *configErrors
	// unsavedRecord stands in for the record file while that cannot be written.
	unsavedRecord *edit.Record
}

// Run runs a node until ctx ends, and then lets its open requests finish.
func Run(ctx context.Context, opts Options) (err error) {
	file, err := config.Load(opts.ConfigFile, opts.Getenv, opts.Flags)
	if err != nil {
		return err
	}
	n := &node{Options: opts, settings: file.Settings, log: newLogger(opts.Stderr, file.Log), card: newCard(file.DataDir)}

	// The ports come first, so that a clash leaves the data directory untouched.
	if n.server, err = n.listen(); err != nil {
		return err
	}
	defer n.server.close()
	member := file.Member()
	member.Version = n.Version
	member.APIURL = n.server.url
	member.Logger = n.log
	member.Found = n.founding(file)
	member.OmitClientMap = true
	member.PortFile = n.portFile()
	if n.cluster, err = cluster.Open(member); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.cluster.Close()) }()
	n.observer = telemetry.New(n.log)
	n.observer.StartTracing(ctx, n.Getenv, n.Version)
	defer n.observer.Close()
	n.observer.Metrics.RegisterMetricsWriter(n.cluster.WriteMetrics)
	n.memory = memlimit.New(int64(file.MaxHeldBytes))
	n.observer.Metrics.NewGauge("spillway_held_bytes", func() float64 { return float64(n.memory.Held()) })
	n.observer.Metrics.NewGauge("spillway_held_bytes_limit", func() float64 { return float64(n.memory.Size()) })
	n.ledger, err = ledger.Open(ledger.Config{
		DataDir: file.DataDir, Retention: time.Duration(file.Ledger.Retention),
		Cluster: n.cluster, Logger: n.log, Metrics: n.observer.Metrics,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.ledger.Close()) }()
	n.quota = quota.New(quota.Config{Cluster: n.cluster, Logger: n.log, Metrics: n.observer.Metrics, History: n.history, MaxQueuedBytes: n.memory.Size() / 2})
	n.budgets = budget.New(budget.Config{Cluster: n.cluster, Beats: n.quota, Ledger: n.ledger, Logger: n.log, Metrics: n.observer.Metrics})
	n.relay = relay.New(relay.Config{Cluster: n.cluster, MaxCalls: int(file.Cluster.RelayAbove), Memory: n.memory, Logger: n.log, Metrics: n.observer.Metrics})
	n.configErrors = newConfigErrors(n.cluster)
	speeds := auto.NewFleet(n.cluster)
	n.pool = pool.New(n.cluster, n.relay, n.log)
	defer n.pool.Close()
	n.relay.Offer(n.pool.Outlet)
	n.probes = probe.New(probe.Config{Cluster: n.cluster, Pool: n.pool, Quota: n.quota, Record: n.record})
	n.detached = background.New(background.Config{
		Dir: n.path("background"), Cluster: n.cluster, Pool: n.pool, Budgets: n.budgets, Ledger: n.ledger, Record: n.record, Memory: n.memory, Logger: n.log,
	})
	n.router = router.New(router.Config{
		Pool: n.pool, Quota: n.quota, Budgets: n.budgets, Relay: n.relay, Probes: n.probes, Speeds: speeds, Caches: promptcache.New(n.cluster),
		Background: n.detached,
	})
	n.webhooks = webhook.New(webhook.Config{Cluster: n.cluster, File: n.path(webhooksFile), Look: n.lookOverFleet, Post: webhook.Post, Logger: n.log})

	if err := n.cluster.Start(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}

	// These need the cluster's key, which a node that joins has only now.
	editor := edit.Editor{Cluster: n.cluster, Log: n.log}
	n.callers = auth.New(auth.Config{Catalog: n.cluster.Catalog, Latest: editor.Latest, Secret: n.cluster.HashKey()})
	n.signIn = signin.New(n.cluster, n.callers, n.log)

	// Background work outlives ctx, since draining requests still need it.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	workers.Go(func() { n.ledger.Run(background) })
	workers.Go(func() { n.budgets.Run(background) })
	workers.Go(func() { n.quota.Run(background) })
	workers.Go(func() { n.pool.Run(background) })
	workers.Go(func() { n.probes.Run(background) })
	workers.Go(func() { memlimit.Tidy(background) })
	workers.Go(func() { n.signIn.Run(background) })
	workers.Go(func() { speeds.Run(background) })
	workers.Go(func() { n.webhooks.Run(background) })
	workers.Go(func() { n.configErrors.announce(background) })
	workers.Go(func() { n.watchRequestPath(background) })

	n.noteRefounding()
	pending := n.applyAtStart(ctx, file)
	workers.Go(func() { n.followConfig(background, pending) })
	n.detached.Resume()
	defer n.detached.Close()
	withdraw := n.announce()
	defer withdraw()
	n.server.open(n.routes())
	n.printBanner(file)

	select {
	case <-ctx.Done():
		return n.drain(background)
	case err := <-n.server.failed:
		return err
	case err := <-n.cluster.Failed():
		return errors.Join(err, n.drain(background))
	}
}

// history is what quota replays into its long windows.
func (n *node) history(ctx context.Context, since time.Time) ([]quota.Use, error) {
	return n.pool.History(ctx, n.ledger, since)
}

// record takes the row of each finished request.
func (n *node) record(row *ledger.Row) {
	n.ledger.Record(row)
	n.observer.Observe(row)
	if row.Served != (ledger.Place{}) {
		n.served.Add(1)
	}
}

// leaveTimeout bounds the handing over of leadership and ownership.
const leaveTimeout = 10 * time.Second

// drain stops taking requests and waits for those that are open.
func (n *node) drain(ctx context.Context) error {
	n.server.beginDrain()
	alone := len(n.cluster.Members()) == 1
	noticed := time.After(time.Duration(n.settings.DrainDelay))

	leaving, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	if err := n.cluster.Leave(leaving); err != nil {
		n.log.Warn("leaving without a handover; if the other nodes are left with no leader, start this one again", "error", err)
	}
	// A load balancer needs a moment to see that readiness has failed.
	if !alone {
		<-noticed
	}
	if open := n.server.requests.Load(); open > 0 {
		n.log.Info("waiting for open requests to finish; interrupt again to cut them", "requests", open)
	}
	finishing, cancel := context.WithTimeout(ctx, time.Duration(n.settings.DrainTimeout))
	defer cancel()
	if err := n.server.shutdown(finishing); err != nil {
		n.log.Warn("cutting the requests that outlasted drain_timeout", "requests", n.server.requests.Load())
		n.server.cut()
	}
	n.ledger.HandOver(ctx)
	if err := n.relay.Drain(finishing); err != nil {
		n.log.Warn("cutting the calls relayed for other nodes that outlasted drain_timeout")
	}
	return nil
}

func newLogger(w io.Writer, settings config.Log) *slog.Logger {
	options := &slog.HandlerOptions{Level: settings.Level}
	if settings.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
