package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/underspan/underspan/internal/present/compare"
	"github.com/underspan/underspan/internal/present/report"
	"github.com/underspan/underspan/internal/storage/source"
	"github.com/underspan/underspan/internal/storage/store"
)

// regressed is the exit status of diff --fail when an operation regressed. An error exits with 1.
const regressed = exitStatus(2)

type diffFlags struct {
	in                           sourceFlags
	spans                        spanFlags
	out                          formatFlags
	at, before, after, threshold string
	minGrowth                    time.Duration
	ignored                      []string
	fail, asJSON                 bool
}

func diffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff (BEFORE AFTER | (--from FILE | --store DIR) --at TIME)",
		Short: "Compare two runs or windows: what grew, by how much, and how sure that is",
		Long: "Compares two runs or windows: what grew, by how much, and how sure that is.\n" +
			"BEFORE and AFTER are each a file of OTLP JSON lines, a store's directory or a ClickHouse URL.",
		Example: "  underspan diff --fail main.jsonl branch.jsonl\n  underspan diff --store /var/lib/underspan --since 1h --at 20m",
		Args:    cobra.MaximumNArgs(2),
		RunE:    f.run,
	}
	f.in.addTo(cmd)
	f.spans.addTo(cmd)
	f.out.addTo(cmd, "text", "markdown", "html", "json")
	rule, flags := report.DefaultRule, cmd.Flags()
	flags.StringVar(&f.at, "at", "", "compare the spans before `TIME` with those from then on")
	flags.StringVar(&f.before, "before", "", "the first side's window, `FROM..TO`")
	flags.StringVar(&f.after, "after", "", "the second side's window, `FROM..TO`")
	flags.BoolVar(&f.fail, "fail", false, "exit with 2 if an operation regressed")
	flags.StringVar(&f.threshold, "threshold", fmt.Sprint(100*rule.Share, "%"), "a regression surely grew by more than this `SHARE`")
	flags.DurationVar(&f.minGrowth, "min-growth", time.Duration(rule.Ms*1e6), "and by more than this time")
	flags.StringSliceVar(&f.ignored, "ignore", rule.Ignored, "take these `STATES` out of each span, such as runqueue on a shared machine")
	flags.BoolVar(&f.asJSON, "json", false, "the same as --format json")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	cmd.MarkFlagsMutuallyExclusive("at", "before")
	cmd.MarkFlagsMutuallyExclusive("at", "after")
	return cmd
}

func (f *diffFlags) rule() (report.Rule, error) {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(f.threshold), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !isPercent || !(percent >= 0 && percent <= 1e6) {
		return report.Rule{}, fmt.Errorf("--threshold must be a share with its sign, such as 20%%, not %.40q", f.threshold)
	} else if f.minGrowth < 0 {
		return report.Rule{}, errors.New("--min-growth must not be negative")
	}
	return report.Rule{Share: percent / 100, Ms: float64(f.minGrowth) / 1e6, Ignored: f.ignored}, nil
}

func overlap(a, b store.Window) bool { return max(a.From, b.From) < min(a.To, b.To) }

// filters returns the filters of the two sides, before and after. Both lie within --since and
// --until.
func (f *diffFlags) filters(now time.Time) (sides [2]store.SpanFilter, err error) {
	all, err := f.spans.filter(now)
	sides = [2]store.SpanFilter{all, all}
	if err != nil {
		return sides, err
	}
	windows, names := [2]string{f.before, f.after}, [2]string{"--before", "--after"}
	if f.at != "" {
		windows, names = [2]string{".." + f.at, f.at + ".."}, [2]string{"--at", "--at"}
	}
	for n, text := range windows {
		if text == "" {
			continue
		}
		w, err := source.ParseWindow(text, now)
		if err != nil {
			return sides, fmt.Errorf("%s: %w", names[n], err)
		} else if !overlap(w, all.Window) {
			return sides, fmt.Errorf("%s lies outside --since and --until", names[n])
		}
		sides[n].From, sides[n].To = max(w.From, all.From), min(w.To, all.To)
	}
	return sides, nil
}

func (f *diffFlags) compare(cmd *cobra.Command, args []string) (*report.Diff, error) {
	rule, err := f.rule()
	filters, badTime := f.filters(time.Now())
	inputs := []*sourceFlags{&f.in}
	switch named := len(f.in.from) > 0 || f.in.location != ""; {
	case err != nil || badTime != nil:
		return nil, cmp.Or(err, badTime)
	case len(args) == 2 && args[0] == "-" && args[1] == "-":
		return nil, errors.New("only one side can be standard input")
	case len(args) == 2 && !named:
		inputs = []*sourceFlags{sourceAt(args[0]), sourceAt(args[1])}
	case len(args) > 0 || !named:
		return nil, errors.New("give two runs, as BEFORE AFTER, or one source, as --from FILE or --store DIR, with --at TIME")
	case overlap(filters[0].Window, filters[1].Window):
		return nil, errors.New("one source needs two windows that do not overlap: give --at TIME, or --before FROM..TO and --after FROM..TO")
	}
	var sources []source.Source
	for _, in := range inputs {
		if err := in.checkOut(f.out.out); err != nil {
			return nil, err
		}
		src, err := in.open(cmd)
		if err != nil {
			return nil, err
		}
		defer src.Close()
		sources = append(sources, src)
	}
	return report.Compare(cmd.Context(), report.Side{Source: sources[0], Filter: filters[0]}, report.Side{Source: sources[len(sources)-1], Filter: filters[1]}, rule)
}

func (f *diffFlags) run(cmd *cobra.Command, args []string) error {
	if f.asJSON {
		f.out.format = "json"
	}
	if err := f.out.resolve(); err != nil {
		return err
	}
	d, err := f.compare(cmd, args)
	if err != nil {
		return err
	}
	write := func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(d)
	}
	if f.out.format != "json" {
		write = writerOf(d.Document(), f.out.format)
	}
	switch err := writeOut(cmd, f.out.out, write); {
	case err != nil || !f.fail:
		return err
	case d.Judged == 0:
		return fmt.Errorf("no operation has %d spans on both sides, so --fail cannot vouch for any", compare.MinSpans)
	case len(d.Regressed) > 0:
		fmt.Fprintf(cmd.ErrOrStderr(), "Regressed: %d of %d operations\n", len(d.Regressed), d.Judged)
		cmd.SilenceErrors = true
		return regressed
	}
	return nil
}
