package config

import (
	"errors"
	"reflect"
	"strings"
)

// An Option is a setting as the command line and the environment see it.
type Option struct {
	path  string // in the file, such as cluster.seeds
	Usage string
	value reflect.Value
}

// Flag returns the option's flag, such as cluster-seeds.
func (o Option) Flag() string { return strings.NewReplacer(".", "-", "_", "-").Replace(o.path) }

// variable returns the option's variable, such as SPILLWAY_CLUSTER_SEEDS.
func (o Option) variable() string {
	return "SPILLWAY_" + strings.ToUpper(strings.ReplaceAll(o.path, ".", "_"))
}

// Options lists every setting of s.
func (s *Settings) Options() []Option {
	return []Option{
		option("listen", &s.Listen, "address of the API (default "+defaultListen+")"),
		option("tls.cert", &s.TLS.Cert, "certificate file, to serve HTTPS"),
		option("tls.key", &s.TLS.Key, "private key file of the certificate"),
		option("metrics_listen", &s.MetricsListen, "separate address that serves /metrics with no token"),
		option("data_dir", &s.DataDir, "where the node keeps its state (default: your state directory)"),
		option("admin_token", &s.AdminToken, "token of the admin API (default: generated for the cluster)"),
		option("max_body_bytes", &s.MaxBodyBytes, "largest request body, after decompression (default 160M)"),
		option("max_held_bytes", &s.MaxHeldBytes, "bodies and replies that all open requests may hold in memory (default: a fifth of the memory, up to 2000M)"),
		option("drain_delay", &s.DrainDelay, "how long a node with peers keeps listening after readiness fails at shutdown (default 2s)"),
		option("drain_timeout", &s.DrainTimeout, "how long open requests may take to finish at shutdown (default 10m)"),
		option("stream.open_after", &s.Stream.OpenAfter, "wait for content this long before opening a stream with keep-alives (default 20s)"),
		option("stream.keepalive", &s.Stream.KeepAlive, "longest silence on an open stream (default 10s)"),
		option("stream.flush_every", &s.Stream.FlushEvery, "how long a stream's events are gathered into one write; 0s writes each at once (default 25ms)"),
		option("ledger.retention", &s.Ledger.Retention, "how long the row of each request is kept; daily totals are kept for ever (default 35d)"),
		option("log.level", &s.Log.Level, "debug, info, warn or error (default info)"),
		option("log.format", &s.Log.Format, "text or json (default text)"),
		option("cluster.name", &s.Cluster.Name, "this node's name (default: from the host name)"),
		option("cluster.region", &s.Cluster.Region, "this node's region"),
		option("cluster.bind", &s.Cluster.Bind, "address of the peer port; gossip takes the next port"),
		option("cluster.advertise", &s.Cluster.Advertise, "peer address as other nodes reach it, behind NAT"),
		option("cluster.seeds", &s.Cluster.Seeds, "comma-separated peer addresses or DNS names; the first founds the cluster"),
		option("cluster.secret", &s.Cluster.Secret, "secret that all nodes share, at least 32 characters"),
		option("cluster.previous_secrets", &s.Cluster.PreviousSecrets, "comma-separated secrets still accepted during a rolling change"),
		option("cluster.nats_url", &s.Cluster.NATSURL, "NATS server to use in place of the embedded one"),
		option("cluster.nats_credentials", &s.Cluster.NATSCredentials, "credentials file for that NATS server"),
		option("cluster.relay_above", &s.Cluster.RelayAbove, "open calls to providers beyond which peers are asked to make them (default 10000)"),
	}
}

func option[T any](path string, target *T, usage string) Option {
	return Option{path, usage, reflect.ValueOf(target).Elem()}
}

// ErrFlag is matched by an error that is about a flag's value.
var ErrFlag = errors.New("wrong flag")

type flagError struct{ error }

func (flagError) Is(target error) bool { return target == ErrFlag }

// overrideError is a problem with what a flag or a variable gave.
func overrideError(from, message string) error {
	if strings.HasPrefix(from, "--") {
		return flagError{errors.New(message)}
	}
	return errors.New(message)
}

// override applies variables and then flags, which are keyed by [Option.Flag].
// It returns the flag or variable behind each setting that it has set.
func (s *Settings) override(getenv func(string) string, flags map[string]string) (origins map[string]string, _ error) {
	origins = map[string]string{}
	var errs []error
	for _, o := range s.Options() {
		text, from := getenv(o.variable()), o.variable()
		if flag, ok := flags[o.Flag()]; ok {
			text, from = flag, "--"+o.Flag()
		} else if text == "" {
			continue
		}
		origins[o.path] = from
		var d decoder
		d.decode(&tree{shape: scalar, text: text}, o.value, from)
		for _, p := range d.problems {
			errs = append(errs, overrideError(from, p.message))
		}
	}
	return origins, errors.Join(errs...)
}

const (
	defaultListen = "127.0.0.1:7429"
	// minSecret keeps a guessable secret from guarding the cluster.
	minSecret = 32
)
