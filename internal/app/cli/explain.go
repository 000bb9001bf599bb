package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/base/progress"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/present/perfetto"
	"github.com/underspan/underspan/internal/present/terminal"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/source"
	"github.com/underspan/underspan/internal/storage/store"
)

func explainCommand() *cobra.Command {
	var in sourceFlags
	var timeline string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "explain [TRACE_ID] (--from FILE | --store DIR)",
		Short: "Show the breakdown, cause and evidence of one trace, or of the slowest",
		Example: "  underspan explain --from spans.jsonl\n  underspan explain --store /var/lib/underspan 4bf92f3577b34da6a3ce929d0e0e4736\n" +
			"  underspan explain --store /var/lib/underspan --perfetto timeline.json",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := cmp.Or(in.check(), in.checkOut(timeline)); err != nil {
				return err
			}
			var id pcommon.TraceID
			if len(args) > 0 {
				if id, err = rows.ParseTraceID(args[0]); err != nil {
					return err
				}
			}
			var spans []explained.Span
			var src source.Source
			if meter := progress.New(cmd.ErrOrStderr()); in.location == "" {
				var files *source.Files
				if files, err = source.OpenFiles(in.from, meter); err != nil {
					return err
				}
				defer files.Close()
				src = files
				id, spans, err = findTrace(cmd.Context(), files, id, cmd.ErrOrStderr())
			} else {
				var s store.Store
				if s, err = openStore(in.location, false); err != nil {
					return err
				}
				defer s.Close()
				src = source.FromStore(s, in.location, meter)
				id, spans, err = storedTrace(cmd.Context(), s, id, cmd.ErrOrStderr())
			}
			switch {
			case err != nil:
				return err
			case timeline != "":
				return writeTimeline(cmd, src, id.String(), timeline)
			case asJSON:
				return terminal.WriteJSON(cmd.OutOrStdout(), id, spans)
			}
			text := terminal.NewText(cmd.OutOrStdout())
			text.Trace(id, spans)
			return text.Err()
		},
	}
	in.addTo(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&timeline, "perfetto", "", "write a timeline that Perfetto opens to `FILE`; - is standard output")
	cmd.MarkFlagsMutuallyExclusive("json", "perfetto")
	return cmd
}

func writeTimeline(cmd *cobra.Command, src source.Source, id, path string) error {
	traces, err := src.Traces(cmd.Context(), []string{id})
	if err != nil {
		return err
	}
	t, omitted := traces[id], map[string]uint32{}
	if len(t.Spans) == 0 {
		return fmt.Errorf("%s has no span of trace %s with an id and possible times", src.Name(), id)
	}
	for _, e := range t.Events {
		if e.Omitted > 0 {
			omitted[e.SpanId] = e.Omitted
		}
	}
	for _, warning := range []struct {
		holds bool
		text  string
	}{
		{t.Truncated, fmt.Sprintf("the timeline has only the first %d spans, waits and events", store.MaxRows)},
		{len(t.Refused) > 0, "spans with no id or impossible times are left out"},
		{len(omitted) > 0, fmt.Sprintf("%d spans had more events than are kept, so their threads have gaps", len(omitted))},
		{len(t.Events) == 0, "the trace has no kernel events here, so the timeline has only its spans and their main waits; `run --store` keeps the events"},
	} {
		if warning.holds {
			fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning.text)
		}
	}
	return writeOut(cmd, path, func(w io.Writer) error { return perfetto.Write(w, &t.Batch) })
}

// findTrace reads a trace from files, or the slowest trace if id is empty. To find the slowest it
// reads the files twice, so that it never holds more than one trace in memory.
func findTrace(ctx context.Context, files *source.Files, id pcommon.TraceID, warnings io.Writer) (_ pcommon.TraceID, spans []explained.Span, err error) {
	given := !id.IsEmpty()
	var cuts []string
	scan := func(doing string, visit func(explained.Span)) {
		cuts, err = files.Scan(ctx, doing, func(traces ptrace.Traces) {
			for span := range explained.Spans(traces) {
				visit(span)
			}
		}, nil)
	}

	var slowest *explained.Span
	if !given {
		scan("Finding the slowest span", func(span explained.Span) {
			if !span.IsKernel && (slowest == nil || span.Outranks(*slowest)) {
				slowest, id = &span, span.TraceID()
			}
		})
	}
	if err == nil && (given || slowest != nil) {
		scan("Reading the trace", func(span explained.Span) {
			if span.TraceID() == id {
				spans = append(spans, span.Clone())
			}
		})
	}
	lacks := func(what string) error {
		return errors.New(strings.Join(append([]string{files.Name() + " has no " + what}, cuts...), "\n"))
	}
	switch {
	case err != nil:
		return id, nil, err
	case len(spans) == 0 && given:
		return id, nil, lacks("trace " + id.String())
	case len(spans) == 0:
		return id, nil, lacks("spans of any application")
	}
	for _, cut := range cuts {
		fmt.Fprintf(warnings, "Warning: %s; that batch is left out\n", cut)
	}
	return id, spans, nil
}
