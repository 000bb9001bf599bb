package embedded

import (
	"context"
	"database/sql"

	"google.golang.org/protobuf/proto"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/store"
)

func indexPiece(ctx context.Context, tx *sql.Tx, p *pb.RecordingPiece, block int64) error {
	if p == nil {
		return nil
	}
	about, err := proto.Marshal(p.Recording)
	if err == nil {
		_, err = tx.ExecContext(ctx, "INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?, ?, ?, ?)",
			p.Recording.Id, int64(p.Offset), block, p.StartTimeUnixNano, len(p.Data), int64(p.Recording.Bytes), about)
	}
	return err
}

// Recordings implements store.Store.
func (s *Store) Recordings(ctx context.Context, mention string) (list []*pb.Recording, err error) {
	err = s.read(ctx, func(tx *sql.Tx) error {
		return each(ctx, tx, "SELECT About FROM pieces WHERE ?1 = '' OR instr(About, CAST(?1 AS BLOB)) GROUP BY RecordingId HAVING sum(Length) = max(Bytes) ORDER BY max(Timestamp) DESC LIMIT ?2",
			[]any{mention, store.MaxRecordings}, func(r *sql.Rows) error {
				var about sql.RawBytes
				if err := r.Scan(&about); err != nil {
					return err
				}
				list = append(list, &pb.Recording{})
				return proto.Unmarshal(about, list[len(list)-1])
			})
	})
	return list, err
}

// Pieces implements store.Store.
func (s *Store) Pieces(ctx context.Context, recordingID string) (list []*pb.RecordingPiece, err error) {
	err = s.read(ctx, func(tx *sql.Tx) error {
		return each(ctx, tx, "SELECT Offset, Timestamp, About, Data FROM pieces JOIN blocks ON Id = Block WHERE RecordingId = ?", []any{recordingID}, func(r *sql.Rows) error {
			p := &pb.RecordingPiece{Recording: &pb.Recording{}}
			var about sql.RawBytes
			if err := r.Scan(&p.Offset, &p.StartTimeUnixNano, &about, &p.Data); err != nil {
				return err
			}
			list = append(list, p)
			return proto.Unmarshal(about, p.Recording)
		})
	})
	return list, err
}
