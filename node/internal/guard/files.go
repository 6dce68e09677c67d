package guard

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// vital matches the root, a home, the system's own folders, and what holds keys.
	vital = regexp.MustCompile(`^(/|~|/(home|Users)(/[^/]+)?|/root|/(bin|boot|dev|etc|lib\w*|proc|sbin|sys|usr|System|Library)(/.*)?|/(opt|srv|var|mnt|data)|/var/(lib|www|backups)(/[^/]+)?|(~|/root|/(home|Users)/[^/]+)/(\.(ssh|gnupg|aws|kube|config)(/.*)?|Documents|Desktop))$`)
	// disposable matches what a build or a tool makes again.
	disposable = regexp.MustCompile(`(?i)^/(var/)?tmp/.|^/var/(cache|lib/apt/lists)|(^|/)(node_modules|build|_build|dist|out|target|bin|obj|vendor|coverage|htmlcov|te?mp|logs?|generated|DerivedData|Pods|\.?venv|__pycache__|[\w.-]*caches?|\.(next|nuxt|tox|turbo|gradle|terraform|svelte-kit)|[^/]*\.(egg-info|pyc|o|log|tmp|bak|orig))(/|$)`)
	// access matches the files that say who may log in, and as whom.
	access = regexp.MustCompile(`^/etc/(passwd|shadow|group|sudoers(\.d/.*)?)$|/\.ssh/authorized_keys$`)
	disk   = regexp.MustCompile(`^/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper/|md\d)`)
)

// resolve returns a path as seen from where the script began.
func (s *shell) resolve(p string) string {
	if p == "" || strings.ContainsAny(p[:1], "/~$") {
		return path.Clean(p)
	}
	if !s.spend(len(s.dir)) {
		return path.Clean(p)
	}
	return path.Join(s.dir, p)
}

// remove checks the deleting of a path.
func (s *shell) remove(target string, recursive bool) {
	p := s.resolve(target)
	whole := p
	if base := path.Base(p); base == "*" || base == ".*" {
		whole = path.Dir(p)
	}
	switch {
	case disposable.MatchString(p) && !vital.MatchString(whole), strings.HasPrefix(p, "/var/lib/apt/lists"):
	case vital.MatchString(whole):
		s.findings.add(Block, ruleDelete, "it deletes %s, which is not the project's to delete", p)
	case strings.HasPrefix(whole, "$") && !strings.Contains(whole, "/") && (whole != p || strings.HasSuffix(target, "/")):
		s.findings.add(Block, ruleDelete, "if %s is empty, this deletes from the root; write ${%s:?}", whole, whole[1:])
	case !recursive && whole == p:
	case strings.Trim(whole, "./") == "", path.Base(whole) == ".git":
		s.findings.add(Block, ruleDelete, "it deletes %s, and with it the work or its history", p)
	default:
		s.findings.add(Warn, ruleDelete, "it deletes all of %s, which does not look like build output", p)
	}
}

// overwrite checks the replacing of a file's contents.
func (s *shell) overwrite(target string) {
	switch p := s.resolve(target); {
	case disk.MatchString(p):
		s.findings.add(Block, ruleSystem, "it writes straight to the disk %s", p)
	case vital.MatchString(p) && !strings.HasPrefix(p, "/dev/") && !strings.Contains(p, ".d/") && !strings.Contains(p, ".config/"):
		s.findings.add(Warn, ruleSystem, "it overwrites %s", p)
	}
}

// amend checks a change to a file that keeps its contents.
func (s *shell) amend(target string) {
	if p := s.resolve(target); access.MatchString(p) {
		s.findings.add(Warn, ruleSystem, "it changes %s, which says who may use this machine", p)
	}
}

// files checks the commands that change files and disks.
func (s *shell) files(c command) {
	operands := c.operands()
	isVital := func(p string) bool { return vital.MatchString(s.resolve(strings.TrimSuffix(p, "*"))) }
	name := c.name()
	mirrors := name == "rsync" && c.has("--delete") && !c.has("n")
	formats := strings.HasPrefix(name, "mkfs") || name == "blkdiscard" || name == "wipefs" && c.has("a", "--all")
	changesAccess := name == "chmod" || name == "chown" || name == "chgrp"
	switch {
	case name == "rm", name == "shred", name == "rimraf":
		recursive := name == "rimraf" || c.has("r", "R", "--recursive")
		for _, target := range operands {
			s.remove(target, recursive)
		}
	case name == "find":
		s.find(c)
	case mirrors && len(operands) > 1 && isVital(operands[len(operands)-1]):
		s.remove(operands[len(operands)-1], true)
	case name == "mv" && len(operands) > 1 && (operands[len(operands)-1] == "/dev/null" || isVital(operands[0])):
		s.remove(operands[0], true)
	case name == "truncate", name == "tee" && !c.has("a", "--append"):
		for _, target := range operands {
			s.overwrite(target)
		}
	case name == "dd":
		for _, operand := range operands {
			if target, ok := strings.CutPrefix(operand, "of="); ok {
				s.overwrite(target)
			}
		}
	case formats && slices.ContainsFunc(operands, disk.MatchString):
		s.findings.add(Block, ruleSystem, "%s erases a disk", name)
	case changesAccess && c.has("R", "--recursive") && slices.ContainsFunc(operands, isVital):
		s.findings.add(Block, ruleSystem, "it changes who may use the files of the system or the home directory")
	case name == "tee", name == "chmod" && !strings.HasSuffix(c.String(), "authorized_keys"):
		for _, target := range operands {
			s.amend(target)
		}
	case name == "crontab" && c.has("r"):
		s.findings.add(Warn, ruleSystem, "it removes every scheduled job")
	case name == "shutdown" && !c.has("c"), name == "reboot", name == "poweroff", name == "halt", name == "kill" && len(c.words) > 2 && c.words[len(c.words)-1] == "-1":
		s.findings.add(Warn, ruleSystem, "it stops the machine or all of its processes")
	}
}

// find counts as deleting its whole root unless a test narrows it.
func (s *shell) find(c command) {
	deletes := slices.Contains(c.words, "-delete")
	if i := slices.IndexFunc(c.words, func(w string) bool { return w == "-exec" || w == "-execdir" }); i > 0 && i+1 < len(c.words) {
		deletes = deletes || slices.Contains([]string{"rm", "shred"}, c.from(i+1).name())
	}
	if !deletes {
		return
	}
	root := "."
	if len(c.words) > 1 && !strings.HasPrefix(c.words[1], "-") {
		root = c.words[1]
	}
	narrowed := slices.ContainsFunc(c.words, func(w string) bool {
		return slices.Contains([]string{"-name", "-iname", "-path", "-regex", "-mtime", "-mmin", "-empty"}, w)
	})
	if !narrowed || slices.Contains(c.words, "*") || slices.Contains(c.words, ".git") || vital.MatchString(s.resolve(root)) {
		s.remove(root, true)
	}
}
