package cli

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/report"
)

func explainCommand() *cobra.Command {
	var from string
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "explain [TRACE_ID] --from FILE",
		Short:   "Show the breakdown, cause and evidence of one trace, or of the slowest",
		Example: "  underspan explain --from spans.jsonl",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if from == "" {
				return errors.New("give --from FILE: OTLP JSON lines, from `run --out` or the file exporter")
			}
			id, spans, err := findTrace(from, args, cmd.ErrOrStderr())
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
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// parseTraceID takes one as Jaeger shows it too, without its leading zeros.
func parseTraceID(text string) (id pcommon.TraceID, err error) {
	digits := strings.TrimSpace(text)
	if len(digits) >= len(id) && len(digits) <= 2*len(id) {
		if _, err = hex.Decode(id[:], []byte(strings.Repeat("0", 2*len(id)-len(digits))+digits)); err == nil {
			return id, nil
		}
	}
	return id, fmt.Errorf("%q is not a trace id: expected 32 hexadecimal digits", text)
}

// findTrace reads the file twice for the slowest trace, to hold one trace at most.
func findTrace(path string, args []string, warnings io.Writer) (id pcommon.TraceID, spans []report.Span, err error) {
	if len(args) > 0 {
		if id, err = parseTraceID(args[0]); err != nil {
			return id, nil, err
		}
	}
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
	if len(args) == 0 {
		err = scan(func(span report.Span) {
			if !span.IsKernel && (slowest == nil || span.Outranks(*slowest)) {
				slowest, id = &span, span.TraceID()
			}
		})
	}
	if err == nil && (len(args) > 0 || slowest != nil) {
		err = scan(func(span report.Span) {
			if span.TraceID() == id {
				spans = append(spans, span.Clone())
			}
		})
	}
	switch {
	case err != nil:
		return id, nil, fmt.Errorf("%s: %w", path, err)
	case len(spans) == 0 && len(args) > 0:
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
