package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
	"github.com/underspan/underspan/internal/storage/store/clickhouse"
	"github.com/underspan/underspan/internal/storage/store/embedded"
)

// openStore opens a directory, or a ClickHouse DSN. It leaves the limits and the schema of a collector's store alone.
func openStore(location string, write bool) (store.Store, error) {
	if strings.Contains(location, "://") {
		return clickhouse.New(clickhouse.Options{Endpoint: location, MaxAge: embedded.DefaultLimits.Age})
	}
	return embedded.New(embedded.Options{Directory: location, ReadOnly: !write, Limits: embedded.DefaultLimits, KeepLimits: true})
}

// readTrace reads the chosen parts of a trace, or of the slowest trace if id is empty. It fails if
// the trace has no spans.
func readTrace(ctx context.Context, s store.Store, id pcommon.TraceID, parts store.Parts) (pcommon.TraceID, *store.Trace, error) {
	if id.IsEmpty() {
		slowest, err := s.Slowest(ctx)
		if err != nil {
			return id, nil, err
		} else if slowest == nil {
			return id, nil, errors.New("the store has no spans")
		} else if id, err = rows.ParseTraceID(slowest.TraceId); err != nil {
			return id, nil, err
		}
	}
	t, err := s.Trace(ctx, id.String(), parts)
	if err == nil && len(t.Spans) == 0 {
		err = fmt.Errorf("the store has no trace %s: it may have had no slow span, be on its way, or have expired", id)
	}
	return id, t, err
}

// storedTrace is like findTrace, but reads from a store.
func storedTrace(ctx context.Context, s store.Store, id pcommon.TraceID, warnings io.Writer) (pcommon.TraceID, []explained.Span, error) {
	id, t, err := readTrace(ctx, s, id, store.Spans|store.Edges)
	if err != nil {
		return id, nil, err
	} else if t.Truncated {
		fmt.Fprintf(warnings, "Warning: only the first %d spans and kernel spans of the trace are shown\n", store.MaxRows)
	}
	return id, slices.Collect(explained.Spans(t.Traces())), nil
}
