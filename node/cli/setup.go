package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/spillway-gateway/spillway/node/internal/agents"
	"github.com/spillway-gateway/spillway/node/internal/auth"
)

func (p *process) setup() *cobra.Command {
	var o agentOptions
	var asJSON, modelList bool
	cmd := &cobra.Command{
		Use:   "setup AGENT",
		Short: "Print the lasting configuration that points an agent at the gateway",
		Long: `Print the lasting configuration that points an agent at the gateway:
` + strings.Join(agents.Names(false), ", ") + `.

It changes no file. What it prints holds the client key. If you have signed in, Claude Code, Codex,
Copilot CLI and Pi are given a command that prints a token instead, and for the others the first
step makes a key.`,
		Example: `  spillway setup claude
  spillway setup continue-editor --model claude-sonnet-5 --mcp`,
		Args:      takes("AGENT"),
		ValidArgs: agents.Names(false),
		RunE: func(cmd *cobra.Command, args []string) error {
			agent, err := o.find(args[0])
			if err != nil {
				return err
			}
			if modelList && agent.Name != "codex" {
				return usagef("--model-list is only for codex")
			}
			link, g, err := p.link(cmd.Context(), o)
			if err == nil && len(g.others) > 0 {
				fmt.Fprintf(p.stderr, "spillway: an agent's own settings take one URL, so these name only %s; to outlive a node, use `spillway run` or a load balancer\n", g.url)
			}
			switch {
			case err != nil:
				return err
			case modelList:
				list, err := agents.CodexModels(cmd.Context(), link, os.Environ())
				fmt.Fprint(p.stdout, list)
				return err
			}
			steps := agent.Setup(link)
			if g.tokens != nil {
				steps = agent.SetupSignedIn(link)
			}
			if asJSON {
				return printJSON(p.stdout, steps)
			}
			for i, step := range steps {
				if i > 0 {
					fmt.Fprintln(p.stdout)
				}
				fmt.Fprintf(p.stdout, "# %s:\n%s", step.Do, step.Text)
			}
			return nil
		},
	}
	o.register(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the steps as JSON")
	cmd.Flags().BoolVar(&modelList, "model-list", false, "print the gateway's models as the file that Codex reads")
	return cmd
}

// agentOptions are the flags that run and setup share.
type agentOptions struct{ model, mcp string }

func (o *agentOptions) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&o.model, "model", "m", agents.DefaultModel, "the `model` to begin with")
	cmd.Flags().StringVar(&o.mcp, "mcp", "", "attach the gateway's MCP tools, by this `transport`: http or stdio")
	cmd.Flags().Lookup("mcp").NoOptDefVal = string(agents.HTTP)
}

func (o *agentOptions) find(name string) (agents.Agent, error) {
	agent, err := agents.Find(name)
	if t := agents.Transport(name); t == agents.HTTP || t == agents.Stdio {
		err = fmt.Errorf("write --mcp=%s, with the equals sign", t)
	}
	if err == nil {
		err = agent.Check(agents.Transport(o.mcp))
	}
	if err != nil {
		return agent, usageError{err}
	}
	return agent, nil
}

// link asks the gateway for what an agent must know. A wrong key or model thus
// shows here, in the gateway's words, and not after an agent's many retries.
func (p *process) link(ctx context.Context, o agentOptions) (l agents.Link, g *gateway, err error) {
	if strings.TrimSpace(o.model) == "" {
		return l, nil, usagef("--model is empty; name a model, or leave it out for auto")
	}
	g, key, err := p.connectAsClient(ctx)
	if err != nil {
		return l, nil, err
	}
	l = agents.Link{URL: g.url, Key: key, MCP: agents.Transport(o.mcp), StatusLine: !agents.HasStatusLine(p.getenv)}
	if l.Self, err = os.Executable(); err != nil {
		return l, nil, err
	}
	list, err := getAsClient[struct {
		Data []agents.Model `json:"data"`
	}](ctx, g, key, "/v1/models")
	if err != nil {
		return l, nil, err
	}
	if l.Model, err = getAsClient[agents.Model](ctx, g, key, "/v1/models"+pathOf(strings.Split(o.model, "/")...)); err != nil {
		return l, nil, err
	}
	l.Models = list.Data
	l.Model.ID = o.model
	if l.Model.Window == 0 {
		fmt.Fprintf(p.stderr, "spillway: the context window of %s is unknown, so the agent will guess; give the model a context_window in the gateway's configuration\n", o.model)
	}
	return l, g, nil
}

// getAsClient reads one of the routes that take a client key.
func getAsClient[Out any](ctx context.Context, g *gateway, key, path string) (out Out, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, g.url+path, nil)
	if err != nil {
		return out, err
	}
	resp, err := g.bearing(key).Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return out, fmt.Errorf("cannot reach the node at %s: %w", g.url, failed.Err)
	}
	defer resp.Body.Close()
	body := io.LimitReader(resp.Body, 16<<20)
	var refusal struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	switch ok := resp.StatusCode == http.StatusOK; {
	case ok && json.UnmarshalRead(body, &out) == nil:
		return out, nil
	case ok || json.UnmarshalRead(body, &refusal) != nil || refusal.Error.Message == "":
		return out, fmt.Errorf("%s answered %s, and not with its models; is it a Spillway node?", g.url, resp.Status)
	case refusal.Error.Message == auth.ErrUnknown.Error() && g.tokens == nil:
		return out, fmt.Errorf("%s refused the client key; set SPILLWAY_API_KEY to one that `spillway clients create NAME` made", g.url)
	}
	return out, errors.New(refusal.Error.Message)
}
