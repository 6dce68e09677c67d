package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/cluster/internal/peer"
)

// wipe kills a node, and gives it an empty directory at the same address.
func (n *node) wipe() {
	n.config.Bind = n.Self().Address
	n.kill()
	n.config.DataDir = n.site.t.TempDir()
}

// clone describes a node on a copy of n's directory.
func (n *node) clone(name string, seeds ...*node) *node {
	n.site.t.Helper()
	c := n.site.add(name, seeds...)
	c.config.Bind = "127.0.0.1:0"
	if err := os.CopyFS(c.config.DataDir, os.DirFS(n.config.DataDir)); err != nil {
		n.site.t.Fatal(err)
	}
	return c
}

func (n *node) hasNotice(phrase string) bool {
	return slices.ContainsFunc(n.Notices(), func(notice string) bool { return strings.Contains(notice, phrase) })
}

// openAndAwaitCall opens a node, and waits for a former peer to call. A start
// waits only a moment for that, which a loaded machine may miss.
func (n *node) openAndAwaitCall() {
	n.site.t.Helper()
	if err := n.open(); err != nil {
		n.site.t.Fatal(err)
	}
	n.site.await("a former peer calls", expect(func() bool {
		addrs, unverified := n.callers.list(time.Now())
		return len(addrs) > 0 || unverified != ""
	}))
}

func TestWipedFounderWithoutSeedsRejoins(t *testing.T) {
	s := newSite(t)
	nodes := s.grow("a", "b", "c")
	a, id := nodes[0], nodes[0].ID()
	a.apply(putKey("kept", "sk"))
	a.wipe()
	a.openAndAwaitCall()
	if err := <-a.begin(t.Context()); err != nil || a.ID() != id {
		t.Fatalf("it is of cluster %q beside %s: %v", a.ID(), id, err)
	}
	s.awaitWhole(nodes...)
	s.awaitKey("kept", a)
	if len(a.Members()) != 3 {
		t.Errorf("members = %+v", a.Members())
	}
}

func TestWipedFounderThatChoseItsOwnPortRejoins(t *testing.T) {
	s := newSite(t)
	a := s.add("a")
	a.config.PortFile = filepath.Join(t.TempDir(), "ports", "a")
	nodes := []*node{a.start(), s.add("b", a).start(), s.add("c", a).start()}
	s.awaitWhole(nodes...)
	s.await("the port is noted", expect(func() bool { return a.notedPort() != 0 }))
	id := a.ID()
	a.kill()
	a.config.DataDir = t.TempDir()
	a.openAndAwaitCall()
	if err := <-a.begin(t.Context()); err != nil || a.ID() != id {
		t.Fatalf("it is of cluster %q beside %s: %v", a.ID(), id, err)
	}
}

func TestWipedFounderThatLostItsSecretTooWaits(t *testing.T) {
	s := newSite(t)
	a := s.grow("a", "b", "c")[0]
	a.wipe()
	a.config.Secret = catalog.Secret{}
	a.openAndAwaitCall()
	ctx, cancel := context.WithTimeout(t.Context(), listenTimeout+5*retryPause)
	defer cancel()
	wantError(t, <-a.begin(ctx), context.DeadlineExceeded)
	wantError(t, a.whyNotNew(nil, listenTimeout), nil, "another cluster secret", "cluster invite", "cluster remove")
	if a.ID() != "" {
		t.Error("it founded a cluster")
	}
}

func TestFounderWithASecretOfItsOwnIsNotHeldUpByAnotherCluster(t *testing.T) {
	s := newSite(t)
	a := s.grow("a", "b")[0]
	former := a.ID()
	a.wipe()
	a.config.Secret = catalog.NewSecret("the secret of a new cluster at an old address")
	a.openAndAwaitCall()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := <-a.begin(ctx); err != nil || a.ID() == former {
		t.Fatalf("it is of cluster %q: %v", a.ID(), err)
	}
	s.await("it tells of the calls", expect(func() bool { return a.hasNotice("another cluster secret") }))
}

func TestCallWithAnotherSecretHoldsUpAFounderForGoodOnlyIfItIsRepeated(t *testing.T) {
	c := &Cluster{}
	stranger := peer.Caller{Host: "192.0.2.1"}
	c.callers.add(stranger, time.Now().Add(-unverifiedLife))
	if err := c.whyNotNew(nil, listenTimeout); err != nil {
		t.Errorf("long after a call: %v", err)
	}
	c.callers.add(stranger, time.Now())
	wantError(t, c.whyNotNew(nil, listenTimeout), nil, stranger.Host, "cluster.secret")

	givenUp := &Cluster{}
	for i := range 3 {
		givenUp.callers.add(stranger, time.Now().Add(time.Duration(i)*time.Second-time.Hour))
	}
	wantError(t, givenUp.whyNotNew(nil, listenTimeout), nil, stranger.Host)
}

func TestFounderWipedWhileItsPeersWereAwayStepsAside(t *testing.T) {
	s := newSite(t)
	nodes := s.grow("a", "b", "c")
	a, b := nodes[0], nodes[1]
	b.kill()
	nodes[2].kill()
	a.wipe()
	a.start()
	b.config.Seeds = nil // A node that names it as a seed would be told of the other cluster.
	b.start()
	a.awaitTrouble(troubleDuplicate, a)
	if detail := a.Self().Trouble.Detail; !strings.Contains(detail, "second cluster") || !strings.Contains(detail, a.config.DataDir) {
		t.Errorf("it says %q", detail)
	}
	if b.Self().Trouble.Kind != "" {
		t.Errorf("the old cluster steps aside too: %+v", b.Self())
	}
}

func TestNodeThatReplacesItsFormerSelfSaysSo(t *testing.T) {
	s := newSite(t)
	nodes := s.grow("a", "b")
	nodes[1].wipe()
	nodes[1].start()
	if !nodes[1].hasNotice("former self") {
		t.Errorf("its notices are %q", nodes[1].Notices())
	}
}

func TestOfADirectoryAndItsCopyTheFirstToStartRuns(t *testing.T) {
	for _, first := range []string{"original", "copy"} {
		t.Run(first, func(t *testing.T) {
			s := newSite(t)
			nodes := s.grow("a", "b", "c")
			nodes[1].stop()
			earlier, later := nodes[1], nodes[1].clone("d", nodes[0])
			if first == "copy" {
				earlier, later = later, earlier
			}
			s.awaitWhole(nodes[0], nodes[2], earlier.start())
			wantError(t, later.startOrFail(), errDuplicate, "copy", earlier.Self().Address, later.config.DataDir)
			nodes[0].apply(putKey("after", "sk"))
			s.awaitKey("after", earlier)
			if len(earlier.Failed()) > 0 {
				t.Errorf("the first has stopped too: %v", <-earlier.Failed())
			}
		})
	}
}

func TestCopyThatStartedOutOfReachStopsWhenItMeetsTheOriginal(t *testing.T) {
	s := newSite(t)
	nodes := s.grow("a", "b", "c")
	nodes[1].kill()
	twin := nodes[1].clone("d", nodes[0])
	s.awaitWhole(nodes[0], nodes[1].start(), nodes[2])

	// It starts without a word to anyone.
	if err := twin.open(); err != nil {
		t.Fatal(err)
	}
	advertised, err := twin.resolveSelf(t.Context())
	if err == nil {
		err = twin.run(t.Context(), advertised, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	s.await("the copy gives up", expect(func() bool { return len(twin.Failed()) > 0 }))
	wantError(t, <-twin.Failed(), errDuplicate, nodes[1].Self().Address)
	if !twin.Self().Trouble.Unready() {
		t.Error("it would take requests while it drains")
	}
	twin.stop() // a peer may miss its farewell, and then finds out by its silence
	s.awaitWhole(nodes...)
	nodes[0].apply(putKey("after", "sk"))
	s.awaitKey("after", nodes[1])
}

func TestLoneNodeYieldsToItsCopyThatStartedFirst(t *testing.T) {
	s := newSite(t)
	a := s.add("a").start()
	a.config.Bind = a.Self().Address
	a.kill()
	twin := a.clone("a").start()
	wantError(t, a.startOrFail(), errDuplicate, twin.Self().Address)
}
