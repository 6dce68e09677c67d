package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spillway-gateway/spillway/cluster/catalog"
	"github.com/spillway-gateway/spillway/node/internal/budget"
	"github.com/spillway-gateway/spillway/node/internal/ledger"
	"github.com/spillway-gateway/spillway/node/internal/tags"
)

func (p *process) explain(cmd *cobra.Command, id string, asJSON bool) error {
	g, err := p.connectToLedger(cmd)
	if err != nil {
		return err
	}
	r, err := get[ledger.Request](cmd.Context(), g, pathOf("requests", strings.TrimSpace(id)))
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(p.stdout, r)
	}
	printRequest(p.stdout, r)
	return nil
}

func printRequest(w io.Writer, r ledger.Request) {
	// fact prints the parts that apply, after a label.
	fact := func(label string, parts ...string) {
		parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
		if len(parts) > 0 {
			fmt.Fprintf(w, "%-13s %s\n", label, plain(strings.Join(parts, ", ")))
		}
	}
	when := func(applies bool, text string) string {
		if applies {
			return text
		}
		return ""
	}
	fact("Request", r.ID, "on node "+r.Node, r.Start.Format("2006-01-02 15:04:05.000 UTC"))
	fact("Client", r.Client, when(r.Team != "", "of team "+r.Team), when(r.Agent != "", "using "+r.Agent))
	fact("Conversation", r.Conversation)
	fact("Tags", tags.Format(r.Tags))
	fact("Asked for", r.Asked, r.Protocol, when(r.Operation != "generate", r.Operation), when(r.Stream, "streamed"))
	fact("Why", r.Why)
	fact("Outcome", r.Outcome, when(r.Model != "", r.Model+" with the key "+r.Key), when(r.Fallback, "as a fallback"), count(r.Attempts, "attempt"))
	fact("Time", millis(r.DurationMs), millis(r.WaitMs)+" of it waiting", when(r.FirstContentMs > 0, "first content after "+millis(r.FirstContentMs)))
	for _, wait := range r.Waits {
		fact("  waited", millis(wait.DurationMs)+" "+wait.Reason, cmp.Or(wait.Key, wait.Model), "from "+millis(wait.AtMs))
	}
	fact("Tokens", thousands(r.Input)+" input", thousands(r.CacheRead)+" cache read", thousands(r.CacheWrite)+" cache write",
		thousands(r.Output)+" output", when(r.Estimated, "estimated"))
	fact("Cost", costOf(r.Bill), when(r.Stated, "as the provider states it"), when(r.CacheSavings > 0, "the cache saved "+budget.Dollars(catalog.USD(r.CacheSavings))))
	for _, c := range r.Charges {
		fact("  of which", describeCharge(c))
	}
	if m := r.Miss; m != nil {
		fact("Cache miss", m.String(), thousands(m.Tokens)+" tokens", costOf(ledger.Bill{Cost: m.Cost}))
	}
	fact("Left out", r.Omitted...)
	if len(r.Steps) == 0 {
		return
	}

	var rows [][]string
	for _, s := range r.Steps {
		result, took := "passed over: "+s.Outcome, ""
		if s.Sent {
			result = s.Outcome + when(s.Status != 0, fmt.Sprintf(" (%d)", s.Status))
			took = millis(s.DurationMs)
		}
		result += when(s.Relay != "", " through node "+s.Relay)
		rows = append(rows, []string{millis(s.AtMs), s.Model, s.Key, when(s.WaitMs >= 1, millis(s.WaitMs)), took, result, s.Reason})
	}
	fmt.Fprintln(w)
	printTable(w, []string{"AT", "MODEL", "KEY", "QUEUED", "TOOK", "RESULT", "WHY"}, rows)
}
