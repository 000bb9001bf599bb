package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/underspan/underspan/internal/present/document"
	"github.com/underspan/underspan/internal/present/report"
	"github.com/underspan/underspan/internal/storage/source"
)

func reportCommand() *cobra.Command {
	var in sourceFlags
	var spans spanFlags
	var out formatFlags
	var baseline string
	cmd := &cobra.Command{
		Use:   "report (--from FILE | --store DIR) [--out FILE]",
		Short: "Write a post-mortem as one HTML or Markdown file",
		Example: "  underspan report --from spans.jsonl --out report.html\n" +
			"  underspan report --store /var/lib/underspan --since 30m --baseline 2h..1h --out report.md",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			now := time.Now()
			filter, err := spans.filter(now)
			if err = cmp.Or(err, out.resolve(), in.checkOut(out.out)); err != nil {
				return err
			}
			earlier := filter
			if baseline != "" {
				if earlier.Window, err = source.ParseWindow(baseline, now); err != nil {
					return fmt.Errorf("--baseline: %w", err)
				} else if overlap(earlier.Window, filter.Window) {
					return errors.New("--baseline overlaps the incident: give that its own time with --since and --until")
				}
			}
			src, err := in.open(cmd)
			if err != nil {
				return err
			}
			defer src.Close()
			var before *report.Side
			if baseline != "" {
				before = &report.Side{Source: src, Filter: earlier}
			}
			d, err := report.Report(cmd.Context(), report.Side{Source: src, Filter: filter}, before, version)
			if err != nil {
				return err
			}
			return writeOut(cmd, out.out, writerOf(d, out.format))
		},
	}
	in.addTo(cmd)
	spans.addTo(cmd)
	out.addTo(cmd, "markdown", "html", "text")
	cmd.Flags().StringVar(&baseline, "baseline", "", "compare with the spans of a calm time, `FROM..TO`")
	return cmd
}

func writerOf(d *document.Document, format string) func(io.Writer) error {
	return map[string]func(io.Writer) error{"html": d.WriteHTML, "markdown": d.WriteMarkdown, "text": d.WriteText}[format]
}
