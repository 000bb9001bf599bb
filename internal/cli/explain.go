package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/report"
	"github.com/underspan/underspan/internal/rows"
)

func explainCommand() *cobra.Command {
	var from, location string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "explain [TRACE_ID] (--from FILE | --store DIR)",
		Short:   "Show the breakdown, cause and evidence of one trace, or of the slowest",
		Example: "  underspan explain --from spans.jsonl\n  underspan explain --store /var/lib/underspan 4bf92f3577b34da6a3ce929d0e0e4736",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if (from == "") == (location == "") {
				return errors.New("give either --from FILE, with OTLP JSON lines from `run --out` or the file exporter, or --store DIR")
			}
			var id pcommon.TraceID
			var spans []report.Span
			if len(args) > 0 {
				if id, err = rows.ParseTraceID(args[0]); err != nil {
					return err
				}
			}
			if from != "" {
				id, spans, err = findTrace(from, id, cmd.ErrOrStderr())
			} else {
				id, spans, err = storedTrace(cmd.Context(), location, id, cmd.ErrOrStderr())
			}
			if err != nil {
				return err
			}
			if asJSON {
				return report.WriteJSON(cmd.OutOrStdout(), id, spans)
			}
			text := report.NewText(cmd.OutOrStdout())
			text.Trace(id, spans)
			return text.Err()
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "read OTLP JSON lines from `FILE`; - is standard input")
	cmd.Flags().StringVar(&location, "store", "", "read the embedded store in `DIR`, or ClickHouse at a URL")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// findTrace reads one, or with an empty id the slowest. For that it reads the file twice, to hold one trace at most.
func findTrace(path string, id pcommon.TraceID, warnings io.Writer) (_ pcommon.TraceID, spans []report.Span, err error) {
	given := !id.IsEmpty()
	file, err := openSeekable(path)
	if err != nil {
		return id, nil, err
	}
	defer file.Close()
	var cutShort error
	scan := func(visit func(report.Span)) error {
		err := report.Read(io.NewSectionReader(file, 0, 1<<62), func(traces ptrace.Traces) {
			for span := range report.Spans(traces) {
				visit(span)
			}
		})
		if errors.Is(err, report.ErrCutShort) {
			cutShort, err = err, nil
		}
		return err
	}

	var slowest *report.Span
	if !given {
		err = scan(func(span report.Span) {
			if !span.IsKernel && (slowest == nil || span.Outranks(*slowest)) {
				slowest, id = &span, span.TraceID()
			}
		})
	}
	if err == nil && (given || slowest != nil) {
		err = scan(func(span report.Span) {
			if span.TraceID() == id {
				spans = append(spans, span.Clone())
			}
		})
	}
	switch {
	case err != nil:
		return id, nil, fmt.Errorf("%s: %w", path, err)
	case len(spans) == 0 && given:
		return id, nil, errors.Join(fmt.Errorf("%s has no trace %s", path, id), cutShort)
	case len(spans) == 0:
		return id, nil, errors.Join(fmt.Errorf("%s has no spans of any application", path), cutShort)
	case cutShort != nil:
		fmt.Fprintf(warnings, "Warning: %s: %v; that batch is left out\n", path, cutShort)
	}
	return id, spans, nil
}

// openSeekable copies a pipe to a file that has no name.
func openSeekable(path string) (*os.File, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
	}
	if _, err := file.Seek(0, io.SeekCurrent); err == nil {
		return file, nil
	}
	defer file.Close()
	spool, err := os.CreateTemp("", "underspan-")
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(spool, file)
	if err = errors.Join(err, os.Remove(spool.Name())); err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	return spool, nil
}
