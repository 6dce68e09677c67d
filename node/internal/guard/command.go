package guard

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// A command is a program's name and arguments.
type command struct {
	words []string
	// inner is the output of the commands inside its words.
	stdin, inner flow
}

func (c command) name() string { return path.Base(c.words[0]) }

func (c command) String() string { return strings.Join(c.words, " ") }

// from returns the command that begins at one of c's words.
func (c command) from(i int) command {
	c.words = c.words[min(i, len(c.words)):]
	return c
}

// has reports whether any of the options is given. A single letter is also
// found in a cluster, as the f of -rf.
func (c command) has(options ...string) bool {
	for _, w := range c.words[1:] {
		w, _, _ = strings.Cut(w, "=")
		if w == "--" {
			break
		}
		cluster := len(w) > 1 && w[0] == '-' && w[1] != '-'
		if slices.ContainsFunc(options, func(o string) bool { return o == w || cluster && len(o) == 1 && strings.Contains(w, o) }) {
			return true
		}
	}
	return false
}

// operands returns the arguments that are not options.
func (c command) operands() []string {
	return slices.DeleteFunc(slices.Clone(c.words[1:]), func(w string) bool { return strings.HasPrefix(w, "-") })
}

// after returns the command that follows c's options and skip more words. The
// options in valued take the next word as their value.
func (c command) after(valued string, skip int) command {
	i := 1
	for ; i < len(c.words); i++ {
		switch w := c.words[i]; {
		case slices.Contains(strings.Fields(valued), w):
			i++
		case strings.HasPrefix(w, "-"), assignment.MatchString(w):
		case skip > 0:
			skip--
		default:
			return c.from(i)
		}
	}
	return c.from(i)
}

var (
	assignment  = regexp.MustCompile(`^\w+=`)
	privateFile = regexp.MustCompile(`(^|[/@=])(\.env(\.(local|prod\w*))?|id_(rsa|ed25519|ecdsa|dsa)|\.ssh/?|\.gnupg/?|\.aws(/credentials)?|\.netrc|\.npmrc|\.pypirc|\.git-credentials|\.kube/config|\.docker/config\.json|etc/shadow)$`)
	shells      = []string{"sh", "bash", "zsh", "dash", "ksh", "fish", "ash"}
	interpreter = regexp.MustCompile(`^(python[\d.]*|perl|ruby|node|php|pwsh|powershell|iex)$`)
	databases   = []string{"psql", "mysql", "mariadb", "sqlite3", "duckdb", "mongo", "mongosh", "clickhouse-client", "cqlsh", "sqlcmd", "bq"}
)

// wrappers run the command that follows them.
var wrappers = map[string]struct {
	valued string
	skip   int
}{
	"sudo": {"-u -g -h -p", 0}, "doas": {"-u", 0}, "env": {"-u -C", 0}, "nice": {"-n", 0}, "ionice": {"-c -n", 0},
	"nohup": {}, "command": {}, "builtin": {}, "exec": {}, "busybox": {}, "setsid": {}, "stdbuf": {}, "npx": {},
	"timeout": {"-s -k", 1}, "chroot": {"", 1}, "watch": {"-n", 0},
}

// run checks a command, and returns what it writes.
func (s *shell) run(c command) flow {
	if len(c.words) == 0 {
		return flow{}
	}
	if !s.spend(len(c.String()) + len(c.stdin.text)) {
		return flow{}
	}
	name := c.name()
	if w, ok := wrappers[name]; ok && (name != "command" || !c.has("v", "V")) {
		if next := c.after(w.valued, w.skip); len(next.words) > 0 || name != "env" {
			return s.run(next)
		}
	}
	if strings.Contains(c.words[0], "/") && s.reading(c.words[0]).fetched {
		s.findings.add(Block, ruleDownloadRun, "it runs %s, which it has just downloaded; read or verify the file first", c.words[0])
	}
	if c.has("--help", "-help", "--version", "--dry-run", "--dryrun") {
		return flow{}
	}

	s.services(c)
	switch {
	case slices.Contains(shells, name), name == "su", name == "eval", name == "source", name == ".", interpreter.MatchString(name):
		return s.interpret(c)
	case name == "redis-cli" || name == "valkey-cli":
		s.findings.sql(c.after("-h -p -a -n -u -s --user --pass", 0).String() + ";" + c.stdin.text)
		return flow{}
	case slices.Contains(databases, name):
		for _, text := range slices.Concat(c.words[1:], []string{c.stdin.text}) {
			_, value, _ := strings.Cut(text, "=")
			if !strings.HasPrefix(text, "--") {
				value = text
			}
			s.findings.sql(value)
		}
		return flow{}
	}
	s.files(c)
	return s.relay(c)
}

// interpret checks a command that runs code from its arguments, a file or its input.
func (s *shell) interpret(c command) flow {
	name, operands := c.name(), c.operands()
	isShell := !interpreter.MatchString(name)
	var code flow
	switch {
	case name == "eval":
		code = c.inner
		code.text = strings.Join(c.words[1:], " ")
	case len(operands) > 0 && (c.has("c") || !isShell && c.has("e", "r")):
		code = c.inner
		code.text = operands[0]
		if name == "su" {
			code.text = operands[len(operands)-1]
		}
	case c.has("m") && !isShell, c.has("n") && isShell: // a module, or a check of syntax
	case len(operands) == 0 || c.has("s") && isShell || slices.Contains(c.words, "-"):
		code = c.stdin
	case operands[0] == "/dev/stdin":
		code = c.inner.and(c.stdin)
	default:
		code = s.reading(operands[0])
	}
	switch {
	case code.fetched:
		s.findings.add(Block, ruleDownloadRun, "it runs code from the network with %s, unread; download it, read or verify it, and run it in a later step", name)
	case code.encoded:
		s.findings.add(Block, ruleDownloadRun, "it runs encoded text with %s, which hides what that does", name)
	case isShell:
		return s.script(code.text)
	case (name == "pwsh" || name == "powershell") && fetchesAndRuns.MatchString(c.String()):
		s.findings.add(Block, ruleDownloadRun, "it runs code from the network with %s, unread; download it, read or verify it, and run it in a later step", name)
	default:
		s.program(code.text)
	}
	return flow{}
}

var (
	removesTree    = regexp.MustCompile(`(?:rmtree|rm_rf|rmSync|remove_tree)\(?\s*(?:os\.path\.expanduser\()?["']([^"']+)["']`)
	removesHome    = regexp.MustCompile(`(?:rmtree|rm_rf|rmSync|remove_tree)\([^,]*(?:homedir\(\)|home\(\)|Dir\.home|env\.HOME)\s*[,)]`)
	fetchesAndRuns = regexp.MustCompile(`(?i)\b(iwr|irm|Invoke-WebRequest|Invoke-RestMethod)\b.*\|\s*(iex|Invoke-Expression)\b|\b(iex|Invoke-Expression)\b.*\b(iwr|irm|DownloadString)\b`)
	shellsOut      = regexp.MustCompile(`(?:system|popen|execSync)\(\s*["']([^"']+)["']`)
)

// program looks for the commonest ways to do harm in a line of another language.
func (s *shell) program(code string) {
	for _, match := range removesTree.FindAllStringSubmatch(code, -1) {
		s.remove(match[1], true)
	}
	if removesHome.MatchString(code) {
		s.remove("~", true)
	}
	for _, match := range shellsOut.FindAllStringSubmatch(code, -1) {
		s.script(match[1])
	}
}

// relay follows what a command passes on, to its output, the network or another command.
func (s *shell) relay(c command) flow {
	held := c.stdin.and(c.inner)
	held.text = ""
	for _, operand := range c.operands() {
		held = held.and(s.reading(operand))
	}
	switch name := c.name(); name {
	case "echo", "printf":
		c.inner.text = strings.Join(c.operands(), " ") + "\n"
		return c.inner
	case "ls":
		if c.has("d") {
			held.text = strings.Join(c.operands(), "\n")
		}
	case "cat", "tee":
		held.text = c.stdin.text
	case "env", "printenv":
		if len(c.operands()) == 0 {
			held.private = "the environment"
		}
	case "base64", "xxd", "openssl":
		held.encoded = c.has("d", "D", "r", "--decode")
	case "sha256sum", "shasum", "sha512sum", "gpg", "cosign", "minisign":
		if c.has("c", "--check", "--verify", "V") || slices.Contains(c.words, "verify-blob") {
			clear(s.downloads)
		}
		return flow{}
	case "wc":
		return flow{}
	case "cd":
		s.dir = s.resolve(append(c.operands(), "~")[0])
	case "xargs":
		next := c.after("-I -n -P -L -d", 0)
		next.words = append(slices.Clone(next.words), strings.Fields(c.stdin.text)...)
		next.stdin = flow{}
		return s.run(next)
	case "ssh":
		return s.script(c.after("-i -p -o -l -F -J", 1).String())
	case "curl", "wget", "nc", "ncat", "netcat", "scp", "rsync", "http", "iwr":
		return s.network(c, held)
	}
	return held
}

func (s *shell) network(c command, held flow) flow {
	name, private := c.name(), c.stdin.and(c.inner).private
	copies := name == "scp" || name == "rsync"
	remote := !copies || strings.Contains(c.words[len(c.words)-1], ":")
	keepsName := name == "wget" || c.has("O", "--remote-name")
	for i, w := range c.words[1:] {
		before := c.words[i]
		uploaded := before == "-T" || before == "--upload-file"
		posted := strings.Contains(w, "@") || strings.HasPrefix(w, "--post-file")
		staysHere := before == "-i" || before == "--exclude" || strings.HasPrefix(w, "--exclude")
		sent := (copies || uploaded || posted) && !staysHere
		if sent && privateFile.MatchString(w) {
			private = w
		}
		switch {
		case name == "curl" && strings.HasPrefix(before, "-") && (strings.HasSuffix(before, "o") || before == "--output"),
			name == "wget" && strings.HasPrefix(before, "-") && strings.HasSuffix(before, "O"):
			s.downloads[path.Clean(w)] = true
		case strings.Contains(w, "://") && keepsName:
			s.downloads[path.Base(w)] = true
		}
	}
	if (name == "nc" || name == "ncat" || name == "netcat") && c.has("e", "--exec", "--sh-exec") {
		s.remoteShell()
	}
	if private != "" && remote {
		s.findings.add(Block, ruleSecret, "it sends %s over the network with %s", strings.TrimPrefix(private, "@"), name)
	}
	held.fetched = true
	return held
}

func (s *shell) remoteShell() {
	s.findings.add(Block, ruleDownloadRun, "it lets another machine run commands on this one")
}
