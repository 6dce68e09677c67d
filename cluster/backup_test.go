package cluster

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/proto/clusterpb"
)

// contents returns a catalog's entries without their versions.
func contents(c *catalog.Catalog) []catalog.Entry {
	entries := c.Entries()
	for i := range entries {
		entries[i].Version = 0
	}
	return entries
}

func TestBackupThenRestoreGivesTheSameCatalog(t *testing.T) {
	s := newSite(t)
	a := s.add("a").start()
	a.apply(putKey("saved", "sk-saved"))
	want := contents(a.Catalog())
	backup, err := a.Backup()
	if err != nil || bytes.Contains(backup, []byte("sk-saved")) {
		t.Fatalf("the backup is not sealed: %v", err)
	}
	restore := func(n *node, secret catalog.Secret) {
		t.Helper()
		edit, err := n.PlanRestore(backup, secret)
		if err != nil {
			t.Fatal(err)
		}
		n.apply(edit)
		if !slices.Equal(contents(n.Catalog()), want) {
			t.Errorf("entries = %v, want %v", contents(n.Catalog()), want)
		}
	}
	a.apply(putKey("saved", "sk-replaced"))
	a.apply(putKey("extra", "sk-extra"))
	restore(a, catalog.Secret{})

	fresh := s.add("fresh")
	fresh.config.Secret = catalog.Secret{}
	fresh.config.Found = nil
	_, err = fresh.start().PlanRestore(backup, catalog.Secret{})
	wantError(t, err, ErrWrongSecret, "secret")
	restore(fresh, catalog.NewSecret(testSecret))

	for length := range backup {
		_, err := a.PlanRestore(backup[:length], catalog.Secret{})
		wantError(t, err, errBadBackup)
	}
	newer, _ := proto.MarshalOptions{}.MarshalAppend([]byte(backupMagic), &clusterpb.Backup{Format: 2})
	_, err = a.PlanRestore(newer, catalog.Secret{})
	wantError(t, err, errNewerFormat, "upgrade")
}

func TestRestoreKeepsTheAdminToken(t *testing.T) {
	a := newSite(t).add("a").start()
	a.apply(catalog.Edit{Put: []catalog.Entry{catalog.AdminEntry(catalog.NewSecret("then"))}})
	backup, _ := a.Backup()
	a.apply(catalog.Edit{Put: []catalog.Entry{catalog.AdminEntry(catalog.NewSecret("now"))}})
	if edit, err := a.PlanRestore(backup, catalog.Secret{}); err != nil || !edit.IsEmpty() {
		t.Errorf("the plan is %+v, %v", edit, err)
	}
}

func TestRecoverAfterLosingQuorumForGood(t *testing.T) {
	s := newSite(t)
	nodes := s.grow("a", "b", "c")
	a, c := nodes[0], nodes[2]
	c.apply(putKey("kept", "sk-kept"))
	want, hashKey := c.Catalog().Entries(), c.HashKey()
	_, err := Recover(c.config, true)
	wantError(t, err, ErrInUse)
	for _, n := range nodes {
		n.kill()
	}

	for _, commit := range []bool{false, true} {
		report, err := Recover(c.config, commit)
		if err != nil || report.Name != "c" || report.Entries != len(want) || !slices.Equal(report.Dropped, []string{"a", "b"}) {
			t.Fatalf("report = %+v, %v", report, err)
		}
	}
	c.start()
	if !slices.Equal(c.Catalog().Entries(), want) || !bytes.Equal(c.HashKey(), hashKey) {
		t.Errorf("entries = %v, want %v", c.Catalog().Entries(), want)
	}
	c.apply(putKey("new", "sk-new"))

	wantError(t, a.startOrFail(), errRemoved, "recovered without this node")
	d := s.add("a", c).start()
	s.awaitWhole(c, d)
	s.awaitKey("new", d)
}

func TestRecoverMendsADamagedState(t *testing.T) {
	s := newSite(t)
	a := s.add("a").start()
	a.apply(putKey("logged", "sk-logged"))
	a.kill()
	if err := os.Truncate(filepath.Join(a.dir.Store(a.ID()), "state"), 40); err != nil {
		t.Fatal(err)
	}
	if _, err := Recover(a.config, true); err != nil {
		t.Fatal(err)
	}
	s.awaitKey("logged", a.start())

	_, err := Recover(Config{DataDir: t.TempDir()}, true)
	wantError(t, err, nil, "holds no cluster")
}

func TestRestoreNeitherBringsBackNorEndsAFailedTest(t *testing.T) {
	failed := func(key string) catalog.Entry {
		return catalog.Entry{Ref: catalog.Ref{Kind: catalog.KindFailedTest, Name: key}, Value: catalog.NewSecret("{}"), Origin: catalog.OriginGateway}
	}
	a := newSite(t).add("a").start()
	a.apply(catalog.Edit{Put: []catalog.Entry{failed("lab/mended")}})
	backup, _ := a.Backup()
	a.apply(catalog.Edit{Put: []catalog.Entry{failed("lab/broken")}, Delete: []catalog.Ref{failed("lab/mended").Ref}})
	if edit, err := a.PlanRestore(backup, catalog.Secret{}); err != nil || !edit.IsEmpty() {
		t.Errorf("the plan is %+v, %v", edit, err)
	}
}
