package embedded

import (
	"context"
	"database/sql"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

// maxSearchedBlocks bounds the time of Sampled where few spans are in the sample, or none.
const maxSearchedBlocks = 1000

// Sampled implements store.Store. The index does not say which spans are in the sample, so this
// searches the blocks that hold the filter's spans, in a pseudo-random order that covers the
// window.
func (s *Store) Sampled(ctx context.Context, f store.SpanFilter, limit int) (found []*pb.Span, err error) {
	from, args := where(f)
	seen := map[spanKey]bool{} // a retry writes a span again
	err = s.read(ctx, func(tx *sql.Tx) error {
		return each(ctx, tx, "SELECT (SELECT Data FROM blocks WHERE Id = Block) FROM (SELECT DISTINCT Block "+from+" ORDER BY Block % 1048576 * 648055 % 1048576 LIMIT ?)",
			append(args, maxSearchedBlocks), func(r *sql.Rows) error {
				var data sql.RawBytes
				if err := r.Scan(&data); err != nil {
					return err
				}
				var b rows.Batch
				err := unpackMentions(&b, data, store.Spans, "", attr.Sample)
				for _, span := range b.Spans {
					at := spanKey{span.StartTimeUnixNano, span.TraceId, span.SpanId}
					if len(found) < limit && !seen[at] && rows.SampleWeight(span) > 0 && f.Matches(span) {
						seen[at], found = true, append(found, span)
					}
				}
				if err == nil && len(found) >= limit {
					return errStopScan
				}
				return err
			})
	})
	return found, err
}
