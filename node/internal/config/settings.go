// Package config reads what an operator gives a node: its settings, from a
// file, variables and flags, and the catalog entries in its file or in the
// providers' usual variables. It also works out which entries are new.
package config

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/spillway-gateway/spillway/cluster"
	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/memlimit"
)

// Settings belong to one node. Unlike the catalog they are read only at start.
type Settings struct {
	Listen        string           `json:"listen"`
	TLS           TLS              `json:"tls"`
	MetricsListen string           `json:"metrics_listen"`
	DataDir       string           `json:"data_dir"`
	AdminToken    catalog.Secret   `json:"admin_token"`
	MaxBodyBytes  catalog.Count    `json:"max_body_bytes"`
	MaxHeldBytes  catalog.Count    `json:"max_held_bytes"`
	DrainDelay    catalog.Duration `json:"drain_delay"`
	DrainTimeout  catalog.Duration `json:"drain_timeout"`
	Stream        Stream           `json:"stream"`
	Ledger        Ledger           `json:"ledger"`
	Log           Log              `json:"log"`
	Cluster       Cluster          `json:"cluster"`
}

// TLS names the files with which the API is served over HTTPS.
type TLS struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// Load returns the certificate, or nil if none is named.
func (t TLS) Load() (*tls.Certificate, error) {
	if t.Cert == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(t.Cert, t.Key)
	if err != nil {
		return nil, fmt.Errorf("tls: cannot use %s and %s, which must be a PEM certificate and its key: %w", t.Cert, t.Key, err)
	}
	return &certificate, nil
}

// Stream times the keep-alives and the writes of a streamed reply.
type Stream struct {
	OpenAfter  catalog.Duration `json:"open_after"`
	KeepAlive  catalog.Duration `json:"keepalive"`
	FlushEvery catalog.Duration `json:"flush_every"`
}

// Ledger says how long the rows of requests are kept.
type Ledger struct {
	Retention catalog.Duration `json:"retention"`
}

// Log says what is logged and in which form.
type Log struct {
	Level  slog.Level   `json:"level"`
	Format catalog.Word `json:"format"`
}

// Cluster says how a node finds its peers and they it.
type Cluster struct {
	Name            string           `json:"name"`
	Region          string           `json:"region"`
	Bind            string           `json:"bind"`
	Advertise       string           `json:"advertise"`
	Seeds           []string         `json:"seeds"`
	Secret          catalog.Secret   `json:"secret"`
	PreviousSecrets []catalog.Secret `json:"previous_secrets"`
	NATSURL         catalog.Secret   `json:"nats_url"` // may hold a password
	NATSCredentials string           `json:"nats_credentials"`
	RelayAbove      catalog.Count    `json:"relay_above"`
}

// Member returns the settings as the cluster takes them.
func (s *Settings) Member() cluster.Config {
	c := s.Cluster
	return cluster.Config{
		DataDir: s.DataDir, Name: c.Name, Region: c.Region,
		Bind: c.Bind, Advertise: c.Advertise, Seeds: c.Seeds,
		Secret: c.Secret, PreviousSecrets: c.PreviousSecrets,
		NATSURL: c.NATSURL, NATSCredentials: c.NATSCredentials,
	}
}

// defaults are there before anything is read, so that a 0 is not taken for nothing.
func defaults() Settings {
	return Settings{
		MaxBodyBytes: 160_000_000,
		// A body that is being translated is in memory three times over, and as often again as garbage.
		MaxHeldBytes: catalog.Count(min(memlimit.Memory()/5, 2_000_000_000)),
		DrainDelay:   catalog.Duration(2 * time.Second),
		DrainTimeout: catalog.Duration(10 * time.Minute),
		Stream: Stream{
			OpenAfter:  catalog.Duration(20 * time.Second),
			KeepAlive:  catalog.Duration(10 * time.Second),
			FlushEvery: catalog.Duration(25 * time.Millisecond),
		},
		Ledger:  Ledger{Retention: catalog.Duration(35 * 24 * time.Hour)},
		Cluster: Cluster{RelayAbove: 10_000},
	}
}

// complete fills in the addresses and the data directory, and reports the settings that cannot work.
func (s *Settings) complete(getenv func(string) string, problem func(path, message string)) {
	address := func(path string, addr *string) {
		if _, err := strconv.ParseUint(*addr, 10, 16); err == nil {
			*addr = "127.0.0.1:" + *addr
		}
		_, port, err := net.SplitHostPort(*addr)
		if _, badPort := strconv.ParseUint(port, 10, 16); *addr != "" && (err != nil || badPort != nil) {
			problem(path, fmt.Sprintf("is %q; write it as host:port, such as %s", *addr, defaultListen))
		}
	}
	s.Listen = cmp.Or(s.Listen, defaultListen)
	address("listen", &s.Listen)
	address("metrics_listen", &s.MetricsListen)
	if s.MaxHeldBytes < 1_000_000 {
		problem("max_held_bytes", "must be 1M or more; write it with a unit, such as 500M")
	}
	// To some 0 means at once or none, and to others never or no limit.
	positive := func(path string, n int64) {
		if n == 0 {
			problem(path, "cannot be 0; write a small or a large value, or leave it out")
		}
	}
	positive("max_body_bytes", int64(s.MaxBodyBytes))
	positive("stream.open_after", int64(s.Stream.OpenAfter))
	positive("stream.keepalive", int64(s.Stream.KeepAlive))
	positive("cluster.relay_above", int64(s.Cluster.RelayAbove))
	// A bare 25 is read as seconds, and would make every stream stutter.
	if time.Duration(s.Stream.FlushEvery) > 10*time.Second {
		problem("stream.flush_every", "must be 10s or less; write it with a unit, such as 25ms")
	}
	// A bare 30 is read as seconds, and would wipe the rows of someone who meant days.
	if time.Duration(s.Ledger.Retention) < time.Hour {
		problem("ledger.retention", "must be an hour or more; write it with a unit, such as 90d")
	}

	if s.DataDir == "" {
		var err error
		if s.DataDir, err = StateDir(getenv); err != nil {
			problem("data_dir", "must be set, as "+err.Error())
		}
	}
	if (s.TLS.Cert == "") != (s.TLS.Key == "") {
		problem("tls", "needs both cert and key")
	}
	if f := s.Log.Format; f != "" && f != "text" && f != "json" {
		problem("log.format", fmt.Sprintf("is %q; use text or json", f))
	}
	if n := len(s.Cluster.Secret.Reveal()); n > 0 && n < minSecret {
		problem("cluster.secret", fmt.Sprintf("has %d characters and needs at least %d; make one with `openssl rand -hex 32`", n, minSecret))
	}
}

// StateDir returns where Spillway keeps the user's state by default.
func StateDir(getenv func(string) string) (string, error) {
	if dir := getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "spillway"), nil
	}
	if dir := getenv("LOCALAPPDATA"); dir != "" && runtime.GOOS == "windows" {
		return filepath.Join(dir, "spillway"), nil
	}
	home := getenv("HOME")
	if home == "" {
		u, err := user.Current()
		if err != nil || u.HomeDir == "" {
			return "", fmt.Errorf("user %d has no home directory", os.Getuid())
		}
		home = u.HomeDir
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "spillway"), nil
	}
	return filepath.Join(home, ".local", "state", "spillway"), nil
}
