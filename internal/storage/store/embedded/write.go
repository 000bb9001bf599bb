package embedded

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

// generationBlocks is how many blocks share a part of the trace index. Trace ids are
// random, so in one index for the whole store each write would dirty a page for each
// trace. A lookup pays for this with a seek in every generation.
const generationBlocks = 512

// Write implements store.Store. A batch is on the disk, whole, when it returns nil.
func (s *Store) Write(ctx context.Context, b *rows.Batch) error {
	var limits Limits
	if err := s.useAndRepair(ctx, func() (err error) {
		limits, err = readLimits(ctx, s.writer) // the readers may all be busy
		return err
	}); err != nil {
		return s.wrapError(err)
	}
	now := s.now()
	b.Expire(now, limits.Age)
	if b.Len() == 0 {
		return nil
	}
	blocks, err := pack(b)
	if err != nil {
		return s.wrapError(err)
	}
	pending, file := blocks, s.file.Load()
	return s.wrapError(s.useAndRepair(ctx, func() error {
		if current := s.file.Load(); current != file { // the blocks written so far may have gone into quarantine
			pending, file = blocks, current
		}
		for len(pending) > 0 {
			n, err := s.writeSome(ctx, pending, now.UnixNano(), limits.Bytes)
			if err != nil {
				return err
			}
			pending = pending[n:]
		}
		return nil
	}))
}

// indexBytes is roughly the room that one span takes in the indexes.
const indexBytes = 200

// writeSome writes as many of the first blocks as the disk has room to log in one transaction, and returns their number.
func (s *Store) writeSome(ctx context.Context, blocks []*block, now, limit int64) (n int, err error) {
	p := s.space()
	s.keepReserve(p)
	for bytes := int64(0); n < len(blocks) && bytes < p.step(); n++ {
		bytes += int64(len(blocks[n].data) + indexBytes*len(blocks[n].spans))
	}
	// The statements are short, and with a cancellable context the driver would start a goroutine
	// for each.
	noCancel := context.WithoutCancel(ctx)
	return n, s.transact(ctx, func(tx *sql.Tx) error {
		first, err := insert(noCancel, tx, blocks[:n], now)
		if err != nil {
			return err
		}
		onDisk := max(p.database, p.maxDatabaseBytes())
		shrunk, err := trim(noCancel, tx, min(limit, onDisk), p.step(), first)
		if shrunk && onDisk < limit {
			s.warnSmallDisk.Do(func() {
				s.options.Logger.Warn("The store's disk has less room than 'max_size_mib', so its oldest rows go sooner",
					zap.String("directory", s.options.Directory), zap.Int64("size_mib", onDisk>>20))
			})
		}
		return err
	})
}

// insert writes blocks and their index entries, and returns the id of the first block.
func insert(ctx context.Context, tx *sql.Tx, blocks []*block, now int64) (first int64, err error) {
	traces, err := tx.PrepareContext(ctx, "INSERT OR IGNORE INTO traces SELECT ?1, value, ?2 FROM json_each(?3)")
	if err != nil {
		return 0, err
	}
	defer traces.Close()
	spans, err := tx.PrepareContext(ctx, "INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
	if err != nil {
		return 0, err
	}
	defer spans.Close()
	kinds, err := newKindTable(ctx, tx, blocks)
	if err != nil {
		return 0, err
	}
	defer kinds.upsert.Close()
	for n, b := range blocks {
		var id int64
		if err := tx.QueryRowContext(ctx, "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?) RETURNING Id", b.kind, now, b.oldest, b.newest, b.data).Scan(&id); err != nil {
			return 0, err
		}
		first = cmp.Or(first, id)
		if err := indexPiece(ctx, tx, b.piece, id); err != nil {
			return 0, err
		}
		if len(b.traces) > 0 {
			hashes, _ := json.Marshal(slices.Sorted(maps.Keys(b.traces))) // one statement for all is far cheaper
			if _, err := traces.ExecContext(ctx, id/generationBlocks, id, string(hashes)); err != nil {
				return 0, err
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
				return 0, err
			} else if added, _ := result.RowsAffected(); added == 0 {
				continue // a retry wrote the span again, and a digest already counts it
			}
			kind, err := kinds.idOf(ctx, s, id+int64(len(blocks)-1-n))
			if err != nil {
				return 0, err
			}
			digest = appendDigest(digest, b.oldest, kind, s)
		}
		if len(digest) > 0 {
			if _, err := tx.ExecContext(ctx, "INSERT INTO digests VALUES (?, ?, ?, ?)", id, b.oldest, b.newest, digest); err != nil {
				return 0, err
			}
		}
	}
	return first, nil
}
