package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// awaitTrouble waits until each of the observers sees that n has that kind of trouble.
func (n *node) awaitTrouble(kind string, observers ...*node) {
	n.site.t.Helper()
	n.site.await(fmt.Sprintf("%s has trouble %q", n.config.Name, kind), func() error {
		for _, o := range observers {
			if m, _ := o.view.Load().member(n.Self().ID); !m.Alive || m.Trouble.Kind != kind {
				return fmt.Errorf("%s sees %+v", o.config.Name, m)
			}
		}
		return nil
	})
}

func TestWhenANodeIsBehind(t *testing.T) {
	type word struct {
		at          time.Duration
		theirs, own uint64
	}
	for name, test := range map[string]struct {
		heard  []word
		own    uint64
		behind bool
	}{
		"its peers are level or behind":    {[]word{{0, 7, 7}, {time.Hour, 5, 7}}, 7, false},
		"it is cut off after one word":     {[]word{{0, 9, 7}}, 7, false},
		"it has only just heard":           {[]word{{0, 9, 7}, {time.Second, 9, 7}}, 7, false},
		"it keeps a step behind busy ones": {[]word{{0, 9, 7}, {2 * time.Second, 11, 9}, {4 * time.Second, 13, 11}}, 11, false},
		"it goes on hearing":               {[]word{{0, 9, 7}, {2 * time.Second, 9, 7}}, 7, true},
		"and then hears only its like":     {[]word{{0, 9, 7}, {2 * time.Second, 9, 7}, {time.Hour, 7, 7}}, 7, true},
		"and gets only part of the rest":   {[]word{{0, 9, 7}, {2 * time.Second, 20, 7}}, 9, true},
		"and catches up":                   {[]word{{0, 9, 7}, {2 * time.Second, 20, 7}}, 20, false},
	} {
		var l lag
		for _, w := range test.heard {
			l.observe("peer", w.theirs, w.own, time.Unix(0, 0).Add(w.at))
		}
		if behind, _ := l.behind(test.own); behind != test.behind {
			t.Errorf("%s: behind = %t", name, behind)
		}
	}
}

func TestNodeThatHearsOfAnEditAndCannotGetItStepsAside(t *testing.T) {
	s := newSite(t)
	nodes := s.leaderFirst(s.grow("a", "b", "c"))
	leader, deaf := nodes[0], nodes[2]
	deaf.blockPeerPort(true)
	leader.apply(putKey("unheard", "sk"))
	deaf.awaitTrouble(troubleBehind, nodes...)
	if trouble := deaf.Self().Trouble; !trouble.Unready() || !trouble.Outdated() {
		t.Errorf("its trouble is %+v", trouble)
	}
	for i := range 50 {
		if owner := leader.Owner(fmt.Sprint("scope", i)); owner.ID == deaf.Self().ID {
			t.Fatal("it still owns a scope")
		}
	}
	var metrics strings.Builder
	leader.WriteMetrics(&metrics)
	if want := fmt.Sprintf(`trouble{member=%q,kind="behind"} 1`, deaf.config.Name); !strings.Contains(metrics.String(), want) {
		t.Errorf("the leader's metrics lack %s", want)
	}

	deaf.blockPeerPort(false)
	s.awaitKey("unheard", deaf)
	deaf.awaitTrouble("", nodes...)
}

func TestNodeThatIsCutOffStaysReady(t *testing.T) {
	s := newSite(t)
	nodes := s.leaderFirst(s.grow("a", "b", "c"))
	s.split(nodes[2])
	nodes[0].apply(putKey("unheard", "sk"))
	nodes[2].awaitAlive(1)
	if self := nodes[2].Self(); self.Trouble.Kind != "" || self.Draining {
		t.Errorf("it is %+v", self)
	}
}

func TestWedgedNodeHandsOverAndReturns(t *testing.T) {
	s := newSite(t)
	nodes := s.leaderFirst(s.grow("a", "b", "c"))
	wedged := nodes[0]
	wedged.SetWedged(strings.Repeat("é", 1000)) // more than gossip can carry
	wedged.awaitTrouble(troubleWedged, nodes...)
	s.leaderFirst(nodes[1:])
	wedged.SetWedged("")
	s.awaitWhole(nodes...)
}

// jam makes the writes of these files fail, even for root, until the result is called.
func jam(t *testing.T, paths ...string) (mend func()) {
	for _, path := range paths {
		if err := os.MkdirAll(filepath.Join(path+".new", "in the way"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return func() {
		for _, path := range paths {
			if err := os.RemoveAll(path + ".new"); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestNodeThatCannotWriteStartsFollowsAndHeals(t *testing.T) {
	s := newSite(t)
	nodes := s.leaderFirst(s.grow("a", "b", "c"))
	sick := nodes[2]
	sick.kill()
	files := sick.dir.Store(sick.ID())
	mend := jam(t, filepath.Join(files, "raft.db"), filepath.Join(files, "state"), filepath.Join(files, "..", "node.copy"))
	nodes[0].apply(putKey("while-down", "sk-1"))

	sick.start().awaitTrouble(troubleDisk, nodes...)
	nodes[0].apply(putKey("while-sick", "sk-2"))
	s.awaitKey("while-down", sick)
	s.awaitKey("while-sick", sick)

	mend()
	sick.awaitTrouble("", nodes...)
	s.awaitWhole(nodes...)
	nodes[0].kill()
	sick.apply(putKey("with-its-vote", "sk-3"))
}

func TestNodeThatStartsOnAFullDiskPassesEditsToTheLeader(t *testing.T) {
	s := newSite(t)
	nodes := s.leaderFirst(s.grow("a", "b", "c"))
	sick := nodes[2]
	sick.kill()
	jam(t, filepath.Join(sick.dir.Store(sick.ID()), "raft.db"))
	sick.start().awaitTrouble(troubleDisk, nodes...)

	sick.apply(putKey("forwarded", "sk"))
	if err := sick.hasKey("forwarded"); err != nil {
		t.Error(err)
	}
	s.awaitKey("forwarded", nodes...)
	s.await("it passes a read barrier", func() error { return sick.CatchUp(t.Context()) })

	nodes[0].kill()
	wantError(t, sick.Apply(t.Context(), putKey("refused", "sk")), ErrNoQuorum, "cannot write to its data directory")
	s.await("it knows that nobody leads", expect(func() bool { return sick.view.Load().leader == "" }))
}

func TestRestartWithoutPeersReplaysWhatTheLogProvesCommitted(t *testing.T) {
	s := newSite(t)
	nodes := s.leaderFirst(s.grow("a", "b", "c"))
	n := nodes[1]
	nodes[0].apply(putKey("first", "sk-1"))
	nodes[0].apply(putKey("second", "sk-2"))
	s.await("its log has both", expect(func() bool { return n.store.Load().Stats().AppliedIndex >= nodes[0].catalogIndex() }))
	s.split(n)
	files := n.dir.Store(n.ID())
	stale := readTree(t, files)[filepath.Join(files, "state")] // without the journal's commands
	n.kill()
	if err := os.WriteFile(filepath.Join(files, "state"), []byte(stale), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(filepath.Join(files, "journal")); err != nil {
		t.Fatal(err)
	}
	nodes[0].kill()
	nodes[2].kill()
	if err := n.start().hasKey("first"); err != nil {
		t.Error(err)
	}
}
