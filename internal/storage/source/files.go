package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/base/progress"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

// Files is a Source of OTLP JSON: spans, and the kernel events of the evidence connector.
// Each reading sees the files as they were when they were opened.
type Files struct {
	paths []string
	files []*os.File
	sizes []int64
	meter *progress.Meter
	hosts rows.Hosts
}

// OpenFiles opens files of OTLP JSON, with "-" for standard input. The caller closes the result.
func OpenFiles(paths []string, meter *progress.Meter) (*Files, error) {
	f := &Files{paths: paths, meter: meter}
	for _, path := range paths {
		file, err := openSeekable(path, maxPipeBytes)
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		f.files = append(f.files, file)
		info, err := file.Stat()
		if err == nil && info.IsDir() {
			err = fmt.Errorf("%s is a directory; a store is read with --store", path)
		}
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		f.sizes = append(f.sizes, info.Size())
	}
	return f, nil
}

const maxPipeBytes = 4 << 30

// openSeekable opens a file that can be read more than once. It copies a pipe, of up to limit bytes, to an unlinked temporary file.
func openSeekable(path string, limit int64) (*os.File, error) {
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
	if err = os.Remove(spool.Name()); err == nil {
		_, err = io.CopyN(spool, file, limit+1)
		if err == nil {
			err = fmt.Errorf("%s gives over %d MiB, which is the limit for a pipe: save it, and name the file", path, limit>>20)
		} else if errors.Is(err, io.EOF) {
			err = nil
		}
	}
	if err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	return spool, nil
}

// Name implements Source.
func (f *Files) Name() string { return strings.Join(f.paths, ", ") }

// Close implements Source.
func (f *Files) Close() (err error) {
	for _, file := range f.files {
		err = errors.Join(err, file.Close())
	}
	return err
}

// Scan passes on every batch, and says where files are cut short. visitLogs may be nil.
func (f *Files) Scan(ctx context.Context, doing string, visit func(ptrace.Traces), visitLogs func(plog.Logs)) (cuts []string, _ error) {
	defer f.meter.Clear()
	var done, total int64
	for _, size := range f.sizes {
		total += size
	}
	for n, file := range f.files {
		section := io.NewSectionReader(file, 0, f.sizes[n])
		err := explained.Read(readerFunc(func(p []byte) (int, error) {
			if ctx.Err() != nil {
				return 0, ctx.Err()
			}
			f.meter.Show("%s: %d%% of %d MiB", doing, 100*done/max(total, 1), total>>20)
			got, err := section.Read(p)
			done += int64(got)
			return got, err
		}), visit, visitLogs)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if errors.Is(err, explained.ErrCutShort) {
			cuts = append(cuts, fmt.Sprintf("%s: %v", f.paths[n], err))
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", f.paths[n], err)
		}
	}
	return cuts, nil
}

type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

// rowsOf converts the spans that are wanted. It drops the spans that carry a saved timeline, which are not the application's.
func (f *Files) rowsOf(traces ptrace.Traces, wanted func(span ptrace.Span, isKernel bool) bool) *rows.Batch {
	f.hosts.Fill(traces)
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			scope.Spans().RemoveIf(func(span ptrace.Span) bool {
				return envelope.Is(span) || !wanted(span, scope.Scope().Name() == attr.Scope)
			})
		}
	}
	return rows.FromTraces(traces)
}

// Spans implements Source.
func (f *Files) Spans(ctx context.Context, filter store.SpanFilter, visit func(*pb.Span) error) (_ Reading, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := newDeduplicator(visit)
	s.Cuts, err = f.Scan(ctx, "Reading spans", func(traces ptrace.Traces) {
		b := f.rowsOf(traces, func(_ ptrace.Span, isKernel bool) bool { return !isKernel })
		s.Invalid += b.Refused[rows.NoID] + b.Refused[rows.BadTime]
		for _, span := range b.Spans {
			if ctx.Err() == nil && filter.Matches(span) {
				if err := s.pass(span); err != nil {
					stop(fmt.Errorf("%s: %w", f.Name(), err))
				}
			}
		}
	}, nil)
	return s.Reading, err
}

// Traces implements Source.
func (f *Files) Traces(ctx context.Context, ids []string) (map[string]*store.Trace, error) {
	found := map[string]*store.Trace{}
	for _, id := range ids {
		found[id] = &store.Trace{}
	}
	if len(ids) == 0 {
		return found, nil
	}
	trace := func(id string) *store.Trace {
		t := found[id]
		if max(len(t.Spans), len(t.Edges), len(t.Events)) > 2*store.MaxRows {
			t.Normalize()
		}
		return t
	}
	_, err := f.Scan(ctx, "Reading evidence", func(traces ptrace.Traces) {
		b := f.rowsOf(traces, func(span ptrace.Span, _ bool) bool {
			t := found[span.TraceID().String()]
			if t != nil && (span.SpanID().IsEmpty() || span.StartTimestamp() == 0 || span.EndTimestamp() < span.StartTimestamp()) {
				t.Refuse(rows.Rejected)
			}
			return t != nil
		})
		for _, span := range b.Spans {
			t := trace(span.TraceId)
			t.Spans = append(t.Spans, span)
		}
		for _, edge := range b.Edges {
			t := trace(edge.TraceId)
			t.Edges = append(t.Edges, edge)
		}
	}, func(logs plog.Logs) {
		for _, event := range rows.FromLogs(logs).Events {
			if found[event.TraceId] != nil {
				t := trace(event.TraceId)
				t.Events = append(t.Events, event)
			}
		}
	})
	for _, t := range found {
		t.Normalize()
	}
	return found, err
}
