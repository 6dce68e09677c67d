package cluster

import (
	"fmt"
	"io"

	"github.com/VictoriaMetrics/metrics"
)

// WriteMetrics writes the health of Raft, gossip and the bus as Prometheus
// text. It suits [metrics.Set.RegisterMetricsWriter].
func (c *Cluster) WriteMetrics(w io.Writer) {
	g := c.gossip.Load()
	if g == nil {
		return
	}
	v := c.view.Load()
	raft := c.store.Load().Stats()
	b := c.bus.Load()
	gauge := func(name string, value uint64) { metrics.WriteGaugeUint64(w, "spillway_"+name, value) }
	truth := func(name string, holds bool) {
		if holds {
			gauge(name, 1)
		} else {
			gauge(name, 0)
		}
	}
	count := func(name string, counts func(Member) bool) {
		var n uint64
		for _, m := range v.members {
			if counts(m) {
				n++
			}
		}
		gauge(name, n)
	}
	count("cluster_members", anyMember)
	count("cluster_members_alive", alive)
	count("cluster_voters", func(m Member) bool { return m.Voter })
	count("cluster_voters_alive", func(m Member) bool { return m.Voter && m.Alive })
	for _, m := range v.members {
		for _, kind := range []string{troubleDuplicate, troubleWedged, troubleBehind, troubleDisk} {
			truth(fmt.Sprintf("cluster_member_trouble{member=%q,kind=%q}", m.Name, kind), m.Trouble.Kind == kind)
		}
	}
	gauge("catalog_version", v.state.CatalogIndex)

	truth("raft_has_leader", v.leader != "")
	truth("raft_is_leader", v.leader == v.self.ID)
	gauge("raft_term", raft.Term)
	gauge("raft_last_index", raft.LastIndex)
	gauge("raft_commit_index", raft.CommitIndex)
	gauge("raft_applied_index", raft.AppliedIndex)
	metrics.WriteGaugeFloat64(w, "spillway_raft_leader_silence_seconds", raft.SinceLeader.Seconds())

	gauge("gossip_strain", uint64(g.HealthScore()))
	metrics.WriteCounterUint64(w, "spillway_gossip_deaths_total", c.deaths.Load())

	truth("bus_connected", b.Reaches(len(v.peers(alive))))
	metrics.WriteCounterUint64(w, "spillway_bus_dropped_total", b.Dropped())
}
