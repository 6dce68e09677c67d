package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/spillway-gateway/spillway/"

// TestImportWalls holds the layout: each tree may import only those listed for
// it. The compiler guards the internal packages within each.
func TestImportWalls(t *testing.T) {
	allowed := map[string][]string{
		"proto":     nil,
		"deploy":    nil,
		"providers": nil,
		"ratelimit": {"proto"},
		"cluster":   {"proto"},
		"node":      {"proto", "providers", "ratelimit", "cluster"},
		// It drives the product only as a process.
		"bench": {"providers/simulator"},
	}
	for pkg, imports := range listImports(t) {
		tree, _, _ := strings.Cut(pkg, "/")
		may, known := allowed[tree]
		if !known {
			t.Errorf("%s is outside the layout", pkg)
		}
		may = append(slices.Clone(may), tree)
		if strings.HasPrefix(pkg, "providers/simulator") {
			may = []string{"providers/simulator"} // it shares no codec with what it tests
		}
		for _, imported := range imports {
			own, ok := strings.CutPrefix(imported, module)
			if ok && !slices.ContainsFunc(may, func(m string) bool { return strings.HasPrefix(own+"/", m+"/") }) {
				t.Errorf("%s imports %s", pkg, own)
			}
			if tree == "ratelimit" && slices.Contains([]string{"os", "net", "net/http", "log/slog"}, imported) {
				t.Errorf("%s imports %s, but must do no I/O", pkg, imported)
			}
		}
	}
}

// listImports returns what each package below the root imports, tests aside.
func listImports(t *testing.T) map[string][]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		if pkg, ok := strings.CutPrefix(fields[0], module); ok {
			imports[pkg] = fields[1:]
		}
	}
	if len(imports) == 0 {
		t.Fatal("go list found no packages")
	}
	return imports
}

// TestNothingOutsideAsksWhichProtocol keeps each protocol's rules in its own folder. Other
// code may name a protocol to make a request of its own, but never compares one with a name.
func TestNothingOutsideAsksWhichProtocol(t *testing.T) {
	const name = `((providers|profile)\.)?(Messages|Chat|Responses|Gemini)\b`
	asks := regexp.MustCompile(`(?m)^.*([=!]= ` + name + `|[ (]` + name + ` [=!]=|case ` + name + `|\.\(\w+\.Protocol\)).*$`)
	// A profile says which protocol a provider takes, and the simulator stands for providers.
	skipped := []string{"providers/internal/profile", "providers/simulator", "bench"}
	checked := 0
	for pkg := range listImports(t) {
		if slices.ContainsFunc(skipped, func(dir string) bool { return strings.HasPrefix(pkg, dir) }) {
			continue
		}
		files, _ := filepath.Glob(pkg + "/*.go") // the pattern is well formed
		for _, file := range files {
			if strings.HasSuffix(file, "_test.go") {
				continue
			}
			source, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			checked++
			if line := asks.Find(source); line != nil {
				t.Errorf("%s asks which protocol it has; put the difference in protocol.Spec or behind its interfaces:\n%s", file, line)
			}
		}
	}
	if checked == 0 {
		t.Fatal("no file was checked")
	}
}
