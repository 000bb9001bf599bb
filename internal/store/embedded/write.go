package embedded

import (
	"context"
	"database/sql"
	"encoding/hex"

	"github.com/underspan/underspan/internal/rows"
	"github.com/underspan/underspan/internal/store"
)

// generationBlocks is how many blocks share a part of the trace index. Trace ids are
// random, so in one index for the whole store each write would dirty a page for each
// trace. A lookup pays for this with a seek in every generation.
const generationBlocks = 512

// Write implements store.Store. A batch is on the disk, whole, when it returns nil.
func (s *Store) Write(ctx context.Context, b *rows.Batch) error {
	if err := s.Ready(ctx); err != nil {
		return err
	}
	limits, err := readLimits(ctx, s.writer) // the readers may all be busy
	if err != nil {
		return s.named(err)
	}
	now := s.now()
	if b.Expire(now, limits.Age); b.Len() == 0 {
		return nil
	}
	blocks, err := pack(b)
	if err != nil {
		return s.named(err)
	}
	// The statements are short, and with a context that can end each would cost a goroutine.
	steady := context.WithoutCancel(ctx)
	return s.named(s.change(ctx, func(tx *sql.Tx) error {
		if err := insert(steady, tx, blocks, now.UnixNano()); err != nil {
			return err
		}
		return makeRoom(steady, tx, limits.Bytes)
	}))
}

func insert(ctx context.Context, tx *sql.Tx, blocks []*block, now int64) error {
	traces, err := tx.PrepareContext(ctx, "INSERT INTO traces VALUES (?, ?, ?)")
	if err != nil {
		return err
	}
	defer traces.Close()
	spans, err := tx.PrepareContext(ctx, "INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
	if err != nil {
		return err
	}
	defer spans.Close()
	kinds, err := newNamer(ctx, tx, blocks)
	if err != nil {
		return err
	}
	defer kinds.upsert.Close()
	for n, b := range blocks {
		var id int64
		if err := tx.QueryRowContext(ctx, "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?) RETURNING Id", b.kind, now, b.oldest, b.newest, b.data).Scan(&id); err != nil {
			return err
		}
		if err := indexPiece(ctx, tx, b.piece, id); err != nil {
			return err
		}
		for hash := range b.traces {
			if _, err := traces.ExecContext(ctx, id/generationBlocks, hash, id); err != nil {
				return err
			}
		}
		var digest []byte
		for _, s := range b.spans {
			trace, _ := hex.DecodeString(s.TraceId)
			span, _ := hex.DecodeString(s.SpanId)
			v := s.Verdict
			result, err := spans.ExecContext(ctx, s.StartTimeUnixNano, trace, span, id, s.DurationNano, s.Entry, s.Service, s.Name, s.Host,
				v.GetRootCause(), v.GetImpactMs(), v.GetCulprit().GetName(), int64(v.GetCulprit().GetPid()), s.Business.GetEvent(), s.Business.GetId(), store.OwnEvent(s) != "")
			if err != nil {
				return err
			} else if added, _ := result.RowsAffected(); added == 0 {
				continue // it is a retry's, and is in a digest already
			}
			kind, err := kinds.idOf(ctx, s, id+int64(len(blocks)-1-n))
			if err != nil {
				return err
			}
			digest = appendDigest(digest, b.oldest, kind, s)
		}
		if len(digest) > 0 {
			if _, err := tx.ExecContext(ctx, "INSERT INTO digests VALUES (?, ?, ?, ?)", id, b.oldest, b.newest, digest); err != nil {
				return err
			}
		}
	}
	return nil
}
