package clickhouse

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/store"
)

var piecesTable = table[*pb.RecordingPiece]{"recordings", []column[*pb.RecordingPiece]{
	col("RecordingId", func(p *pb.RecordingPiece) string { return p.Recording.Id }),
	col("Offset", (*pb.RecordingPiece).GetOffset),
	col("Timestamp", start[*pb.RecordingPiece]),
	col("Length", func(p *pb.RecordingPiece) uint64 { return uint64(len(p.Data)) }),
	col("Bytes", func(p *pb.RecordingPiece) uint64 { return p.Recording.Bytes }),
	col("About", func(p *pb.RecordingPiece) string {
		text, _ := protojson.Marshal(p.Recording) // it was parsed from JSON
		return string(text)
	}),
	col("Data", func(p *pb.RecordingPiece) string { return string(p.Data) }),
}}

func parseAbout(text string) (*pb.Recording, error) {
	about := &pb.Recording{}
	return about, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(text), about)
}

// Recordings implements store.Store.
func (s *Store) Recordings(ctx context.Context, mention string) ([]*pb.Recording, error) {
	return query(ctx, s, func(r driver.Rows) (*pb.Recording, error) {
		var about string
		if err := r.Scan(&about); err != nil {
			return nil, err
		}
		return parseAbout(about)
	}, fmt.Sprintf("SELECT any(About) FROM %s FINAL WHERE position(About, ?) > 0 GROUP BY RecordingId HAVING sum(Length) = max(Bytes) ORDER BY max(Timestamp) DESC LIMIT %d",
		s.layout.table("recordings"), store.MaxRecordings), mention)
}

// Pieces implements store.Store.
func (s *Store) Pieces(ctx context.Context, recordingID string) ([]*pb.RecordingPiece, error) {
	return query(ctx, s, func(r driver.Rows) (p *pb.RecordingPiece, err error) {
		p = &pb.RecordingPiece{}
		var at time.Time
		var about, data string
		if err := r.Scan(&p.Offset, &at, &about, &data); err != nil {
			return nil, err
		}
		p.StartTimeUnixNano, p.Data = at.UnixNano(), []byte(data)
		p.Recording, err = parseAbout(about)
		return p, err
	}, "SELECT Offset, Timestamp, About, Data FROM "+s.layout.table("recordings")+" WHERE RecordingId = ?", recordingID)
}
