package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/base/progress"
	"github.com/underspan/underspan/internal/host/access"
	"github.com/underspan/underspan/internal/storage/source"
	"github.com/underspan/underspan/internal/storage/store"
)

// sourceFlags say where to read explained spans: from files or from a store.
type sourceFlags struct {
	from     []string
	location string
}

func (f *sourceFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.from, "from", nil, "read OTLP JSON lines from `FILE`; - is standard input; may be repeated, as for a file of kernel events")
	cmd.Flags().StringVar(&f.location, "store", "", "read the embedded store in `DIR`, or ClickHouse at a URL")
}

// sourceAt treats a directory or a URL as a store, and anything else as a file.
func sourceAt(place string) *sourceFlags {
	if info, err := os.Stat(place); err == nil && info.IsDir() || err != nil && strings.Contains(place, "://") {
		return &sourceFlags{location: place}
	}
	return &sourceFlags{from: []string{place}}
}

func (f *sourceFlags) check() error {
	if (len(f.from) == 0) == (f.location == "") {
		return errors.New("give either --from FILE, with OTLP JSON lines from `run --out` or the file exporter, or --store DIR")
	}
	return nil
}

func (f *sourceFlags) open(cmd *cobra.Command) (source.Source, error) {
	meter := progress.New(cmd.ErrOrStderr())
	if err := f.check(); err != nil {
		return nil, err
	} else if f.location == "" {
		return source.OpenFiles(f.from, meter)
	}
	s, err := openStore(f.location, false)
	if err != nil {
		return nil, err
	}
	return source.FromStore(s, f.location, meter), nil
}

// checkOut fails, before any work is done, if the output's directory is missing or the output is
// one of the inputs.
func (f *sourceFlags) checkOut(path string) error {
	if path == "" || path == "-" {
		return nil
	} else if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return err
	}
	out, _ := os.Stat(path) // the output need not exist yet
	inputs := f.from
	if f.location != "" {
		inputs = []string{filepath.Join(f.location, "evidence.db")}
	}
	for _, input := range inputs {
		if in, err := os.Stat(input); err == nil && out != nil && os.SameFile(in, out) {
			return fmt.Errorf("%s is the input, and would be written over", path)
		}
	}
	return nil
}

// writeOut writes to a buffer first, so that a failure leaves the file untouched. An empty path, or
// -, is standard output.
func writeOut(cmd *cobra.Command, path string, write func(io.Writer) error) error {
	var b bytes.Buffer
	if err := write(&b); err != nil {
		return err
	} else if path == "" || path == "-" {
		_, err = b.WriteTo(cmd.OutOrStdout())
		return err
	} else if err := access.WriteOutput(path, b.Bytes()); err != nil {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Wrote", path)
	return nil
}

// spanFlags choose spans.
type spanFlags struct {
	since, until, service, operation string
}

func (f *spanFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.since, "since", "", "take spans that began at `TIME` or later: 2026-03-01T14:05:00Z, or how long ago, as 90m")
	cmd.Flags().StringVar(&f.until, "until", "", "take spans that began before `TIME`")
	cmd.Flags().StringVar(&f.service, "service", "", "take only the spans of this service")
	cmd.Flags().StringVar(&f.operation, "operation", "", "take only the spans of this name")
}

func (f *spanFlags) filter(now time.Time) (store.SpanFilter, error) {
	w, err := source.Between(f.since, f.until, now)
	if err != nil {
		err = fmt.Errorf("--since and --until: %w", err)
	}
	return store.SpanFilter{Window: w, Fields: &pb.SpanFilter{Service: f.service, Name: f.operation}}, err
}

// formatFlags say where a document is written, and in which format.
type formatFlags struct {
	out, format string
	// formats lists the allowed formats, the default first.
	formats []string
}

func (f *formatFlags) addTo(cmd *cobra.Command, formats ...string) {
	f.formats = formats
	cmd.Flags().StringVarP(&f.out, "out", "o", "", "write to `FILE` in place of standard output")
	cmd.Flags().StringVar(&f.format, "format", "", fmt.Sprintf("one of %s (default: by the ending of --out, or %s)", strings.Join(formats, ", "), formats[0]))
}

func (f *formatFlags) resolve() error {
	names := map[string]string{"html": "html", "htm": "html", "md": "markdown", "markdown": "markdown", "txt": "text", "text": "text", "json": "json"}
	given := f.format
	if given == "" {
		given = strings.TrimPrefix(filepath.Ext(f.out), ".")
		if given == "" {
			given = f.formats[0]
		}
	}
	f.format = names[strings.ToLower(given)]
	if !slices.Contains(f.formats, f.format) {
		return fmt.Errorf("%.40q is no format: give --format with one of %s", given, strings.Join(f.formats, ", "))
	}
	return nil
}
