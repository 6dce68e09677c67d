package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/spillway-gateway/spillway/node/internal/admin"
	"github.com/spillway-gateway/spillway/node/internal/budget"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/sleep"
)

// requests lists by default, and explains a request if given its id.
func (p *process) requests() *cobra.Command {
	cmd := p.listRequests("requests [ID]", "List, follow and explain the requests that your role may see", false)
	cmd.Example = `  spillway requests --outcome failed --since 1h
  spillway requests --failed-key anthropic/main --min-wait 5s
  spillway requests follow --client ci
  spillway requests explain req_065f3c9a1e2b407d91c3a8f2`
	list := cmd.RunE
	cmd.Args = takes("[ID]")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return list(cmd, args)
		}
		if !strings.HasPrefix(args[0], "req_") {
			return usagef("give list, follow, explain, or a request's id, which begins with req_")
		}
		asJSON, _ := cmd.Flags().GetBool("json")
		return p.explain(cmd, args[0], asJSON)
	}

	explain := &cobra.Command{
		Use:     "explain ID",
		Short:   "Show each wait and attempt of one request, by its X-Spillway-Request-Id",
		Example: "  spillway requests explain req_065f3c9a1e2b407d91c3a8f2",
		Args:    takes("ID"),
	}
	asJSON := jsonFlag(explain)
	mineFlag(explain)
	explain.RunE = func(cmd *cobra.Command, args []string) error { return p.explain(cmd, args[0], *asJSON) }
	cmd.AddCommand(
		p.listRequests("list", "List the latest requests", false),
		p.listRequests("follow", "List the latest requests, and then each as it ends", true),
		explain)
	return cmd
}

func (p *process) listRequests(use, short string, follow bool) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Example: "  spillway requests " + use + " --client ci", Args: takes()}
	asked := filterFlags("all that are kept")
	asked.String("outcome", "", "only ok, failed, or one class of failure, such as throttled")
	asked.String("min-wait", "", "only requests that waited at least this long, such as 5s")
	asked.String("min-duration", "", "only requests that took at least this long")
	asked.Bool("failed-over", false, "only requests whose reply began after a failed attempt")
	asked.Bool("fallback", false, "only requests that another model served")
	asked.String("failed-key", "", "only requests with an attempt that failed on this key")
	asked.String("failed-provider", "", "only requests with an attempt that failed at this provider, or that passed it over while it was down")
	asked.String("failed-with", "", "only requests with an attempt that failed with this class, such as throttled")
	cmd.Flags().AddFlagSet(asked)
	mineFlag(cmd)
	limit := cmd.Flags().IntP("limit", "n", 20, "how many of the latest to list")
	if !follow {
		cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on listing requests as they end")
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON; when following, one request a line")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *limit < 1 {
			return usagef("--limit must be at least 1")
		}
		g, err := p.connectToLedger(cmd)
		if err != nil {
			return err
		}
		page, err := latestRequests(cmd.Context(), g, parameters(asked), *limit)
		if err != nil {
			return err
		}
		if follow {
			return p.follow(cmd, g, parameters(asked), page, *asJSON)
		}
		defer warn(p.stderr, page.Coverage, missingRows)
		if *asJSON {
			return printJSON(p.stdout, page)
		}
		if len(page.Requests) == 0 {
			fmt.Fprintln(p.stdout, "No requests.")
			return nil
		}
		var rows [][]string
		for _, r := range slices.Backward(page.Requests) {
			rows = append(rows, requestCells(r))
		}
		printTable(p.stdout, requestHeading(), rows)
		return nil
	}
	return cmd
}

const missingRows = "Missing are the requests of"

// latestRequests joins as many pages as a limit needs.
func latestRequests(ctx context.Context, g *gateway, values url.Values, limit int) (all ledger.Page, err error) {
	for {
		values.Set("limit", strconv.Itoa(min(limit-len(all.Requests), ledger.MaxPage)))
		page, err := query[ledger.Page](ctx, g, "/requests", values)
		if err != nil {
			return all, err
		}
		page.Requests = append(all.Requests, page.Requests...)
		page.Cursor = cmp.Or(all.Cursor, page.Cursor)
		all = page
		if page.Next == "" || len(all.Requests) >= limit {
			return all, nil
		}
		values.Set("before", page.Next)
	}
}

const followEvery = 300 * time.Millisecond

// follow prints a page and all that come after it. It outlasts a restart of the
// node, and misses nothing meanwhile.
func (p *process) follow(cmd *cobra.Command, g *gateway, values url.Values, page ledger.Page, asJSON bool) error {
	ctx := cmd.Context()
	line := func(cells []string) {
		// Rows come one at a time, so the columns cannot be fitted to them.
		widths := [...]int{19, 28, 12, 32, 20, 12, 5, 9, 7, 9, 7, 7, 0}
		for i, cell := range cells {
			cells[i] = fmt.Sprintf("%-*s", widths[i], cmp.Or(plain(cell), "-"))
		}
		fmt.Fprintln(p.stdout, strings.Join(cells, "  "))
	}
	if !asJSON {
		line(requestHeading())
	}
	values.Set("limit", strconv.Itoa(ledger.MaxPage))
	var unanswered []string
	for reachable := true; ; {
		for _, r := range slices.Backward(page.Requests) {
			if !asJSON {
				line(requestCells(r))
			} else if text, err := json.Marshal(r); err == nil {
				fmt.Fprintf(p.stdout, "%s\n", text)
			}
		}
		if !slices.Equal(unanswered, page.Unanswered) {
			unanswered = page.Unanswered
			warn(p.stderr, page.Coverage, missingRows)
		}
		if len(page.Requests) < ledger.MaxPage {
			sleep.For(ctx, followEvery)
		}

		values.Set("after", page.Cursor)
		next, err := query[ledger.Page](ctx, g, "/requests", values)
		refusal, refused := errors.AsType[*admin.Error](err)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			page = next
			reachable = true
			continue
		case reachable && refused && refusal.Status < http.StatusInternalServerError:
			return err
		case reachable:
			fmt.Fprintf(p.stderr, "%v; trying again.\n", err)
		}
		page.Requests = nil
		reachable = false
		// A local node has a new token each time it starts.
		if again, err := p.connectToLedger(cmd); err == nil {
			g.client.CloseIdleConnections()
			g = again
		}
	}
}

func requestHeading() []string {
	return []string{"TIME (UTC)", "ID", "CLIENT", "MODEL", "KEY", "OUTCOME", "TRIES", "PROMPT", "OUTPUT", "COST", "WAITED", "TOOK", "CACHE MISS"}
}

func requestCells(r ledger.Request) []string {
	return []string{
		r.Start.Format(time.DateTime), r.ID, r.Client, cmp.Or(r.Model, r.Asked), r.Key, r.Outcome, strconv.Itoa(r.Attempts),
		thousands(r.Input + r.CacheRead + r.CacheWrite), thousands(r.Output), costOf(r.Bill), millis(r.WaitMs), millis(r.DurationMs), missCell(r.Miss),
	}
}

func missCell(m *ledger.Miss) string {
	switch {
	case m == nil:
		return ""
	case m.Message > 0:
		return fmt.Sprint(m.Cause, " ", m.Message)
	}
	return string(m.Cause)
}

func costOf(b ledger.Bill) string {
	switch {
	case b.Cost == nil && b.Priced != 0:
		return budget.Dollars(b.Priced) + " + unpriced"
	case b.Cost == nil:
		return "unpriced"
	case b.Estimated:
		return "~" + budget.Dollars(*b.Cost)
	}
	return budget.Dollars(*b.Cost)
}

func millis(ms float64) string {
	if ms < 1000 {
		return fmt.Sprintf("%.0fms", ms)
	}
	return time.Duration(ms * float64(time.Millisecond)).Round(100 * time.Millisecond).String()
}
