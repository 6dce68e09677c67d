package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/spillway-gateway/spillway/node/internal/admin"
	"github.com/spillway-gateway/spillway/node/internal/auth"
	"github.com/spillway-gateway/spillway/node/internal/config"
	"github.com/spillway-gateway/spillway/node/internal/forward"
	"github.com/spillway-gateway/spillway/node/internal/login"
	"github.com/spillway-gateway/spillway/node/internal/signin"
)

// parseNodes reads the URLs that were given, or else those of SPILLWAY_URL.
func (p *process) parseNodes(given string) ([]string, error) {
	nodes, err := forward.ParseNodes(cmp.Or(given, p.getenv("SPILLWAY_URL")))
	switch {
	case err != nil && given != "":
		return nil, usagef("give the gateway's URL, such as https://llm.corp.example, or its nodes' with commas between them; %w", err)
	case err != nil:
		return nil, fmt.Errorf("SPILLWAY_URL must be a node's URL, such as http://127.0.0.1:7429, or several with commas between them; %w", err)
	}
	return nodes, nil
}

// findLogin returns the user's login at any of some nodes, or with none their
// latest. It returns nil if they have none.
func (p *process) findLogin(nodes []string) *login.Person {
	stateDir, err := config.StateDir(p.getenv)
	if err != nil {
		return nil
	}
	store := login.NewStore(stateDir)
	stored := store.Find(nodes)
	if stored == nil {
		return nil
	}
	// The nodes that were asked for come first, and the login's others stand by.
	return &login.Person{Store: store, Gateway: login.Gateway{Nodes: union(nodes, stored), Client: newClient(nil)}}
}

func (p *process) login() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [URL]",
		Short: "Sign in to a gateway with your company account",
		Long: `Sign in to a gateway with your company account, in a browser on this machine or any other.

Every other command then uses this gateway and this login, unless SPILLWAY_URL, SPILLWAY_API_KEY or
SPILLWAY_ADMIN_TOKEN says otherwise. URL is by default SPILLWAY_URL, or else that of your last login.`,
		Example: `  spillway login https://llm.corp.example
  spillway run claude`,
		Args: takes("[URL]"),
	}
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the address to open")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		person, err := p.newLogin(cmp.Or(args...))
		if err != nil {
			return err
		}
		renews, err := person.SignIn(cmd.Context(), func(d signin.DeviceAuthorization) {
			fmt.Fprintf(p.stderr, "To sign in, open %s and enter the code %s.\n", plain(d.URL), plain(d.UserCode))
			if *noBrowser || !p.openBrowser(d.CompleteURL) {
				fmt.Fprintf(p.stderr, "This link has the code in it: %s\n", plain(d.CompleteURL))
			}
		})
		if err != nil {
			return err
		}
		if !renews {
			fmt.Fprintln(p.stderr, "spillway: the issuer gave no refresh token, so this login lasts an hour at most; the operator can allow offline_access there")
		}
		if p.getenv("SPILLWAY_API_KEY") != "" {
			fmt.Fprintln(p.stderr, "spillway: SPILLWAY_API_KEY is set, and is used in place of this login until you unset it")
		}
		g := &gateway{client: person.Gateway.Client, tokens: person, asClient: true, own: true}
		if g.url, err = forward.Pick(cmd.Context(), g.client.Transport, person.Gateway.Nodes); err != nil {
			return err
		}
		me, err := get[admin.Me](cmd.Context(), g, "")
		return p.done(err, "Signed in to %s as %s. Start an agent with `spillway run claude`.", g.url, describeMe(me))
	}
	return cmd
}

// newLogin returns a login that has yet to be made.
func (p *process) newLogin(given string) (*login.Person, error) {
	if given != "" && !strings.ContainsAny(given, ":,") && given != "localhost" {
		given = "https://" + given // a bare name is a company's, and tokens will go there
	}
	nodes, err := p.parseNodes(given)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		if last := p.findLogin(nil); last != nil {
			return last, nil
		}
		return nil, usagef("URL is missing; write `spillway login https://llm.corp.example`, with your gateway's address")
	}
	stateDir, err := config.StateDir(p.getenv)
	if err != nil {
		return nil, err
	}
	return &login.Person{Store: login.NewStore(stateDir), Gateway: login.Gateway{Nodes: nodes, Client: newClient(nil)}}, nil
}

// openBrowser reports whether it has started a browser for a person at a terminal.
func (p *process) openBrowser(link string) bool {
	terminal, ok := p.stderr.(*os.File)
	atThisMachine := ok && term.IsTerminal(int(terminal.Fd())) && p.getenv("SSH_CONNECTION") == ""
	isWeb := strings.HasPrefix(link, "https://") || strings.HasPrefix(link, "http://")
	if !atThisMachine || !isWeb {
		return false
	}
	cmd := exec.Command("xdg-open", link)
	switch runtime.GOOS {
	case "darwin":
		cmd = exec.Command("open", link)
	case "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", link)
	}
	return cmd.Start() == nil && cmd.Process.Release() == nil
}

func (p *process) logout() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logout [URL]",
		Short: "End this machine's login, on every node",
		Long: `End this machine's login and its tokens, on every node. Your other logins stay, and so do your
lasting keys: see ` + "`spillway token list`.",
		Example: "  spillway logout",
		Args:    takes("[URL]"),
	}
	force := cmd.Flags().Bool("force", false, "forget the login even if the gateway cannot be told")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		nodes, err := p.parseNodes(cmp.Or(args...))
		if err != nil {
			return err
		}
		person := p.findLogin(nodes)
		if person == nil {
			return p.done(nil, "You were not signed in.")
		}
		return p.done(person.SignOut(cmd.Context(), *force), "Signed out of %s.", person.Gateway.Nodes[0])
	}
	return cmd
}

func (p *process) whoami() *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "Show who the gateway takes you for", Example: "  spillway whoami", Args: takes()}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		g, err := p.connectAsAnyone(cmd.Context())
		if err != nil {
			return err
		}
		path := "/me"
		if g.own {
			path = ""
		}
		me, err := get[admin.Me](cmd.Context(), g, path)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(p.stdout, me)
		case me.Client == "":
			return p.done(nil, "You have the admin token of %s.", g.url)
		}
		fmt.Fprintln(p.stdout, plain(fmt.Sprintf("%s at %s", describeMe(me), g.url)))
		if me.Expires != 0 {
			credential := me.Credential
			if credential == auth.Workload {
				credential = auth.Token
			}
			fmt.Fprintf(p.stdout, "The %s in use lasts until %s.\n", credential, me.Expires)
		}
		return nil
	}
	return cmd
}

// connectAsAnyone connects as the user's own client, or if they have none with the admin token.
func (p *process) connectAsAnyone(ctx context.Context) (*gateway, error) {
	g, err := p.connect(ctx)
	if errors.Is(err, errNoNode) {
		return nil, errNotSignedIn
	}
	if err == nil && (g.asClient || p.getenv("SPILLWAY_API_KEY") != "") {
		return p.connectAsMe(ctx)
	}
	return g, err
}

var errNotSignedIn = errors.New("you are not signed in; run `spillway login URL`")

func describeMe(me admin.Me) string {
	if me.Team == "" {
		return fmt.Sprintf("%s (%s)", me.Client, me.Role)
	}
	return fmt.Sprintf("%s (%s, team %s)", me.Client, me.Role, me.Team)
}
