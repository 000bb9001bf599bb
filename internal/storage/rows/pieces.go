package rows

import (
	"iter"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
)

// A recording travels as log records with this name, each with a piece of its file for a body.
const (
	pieceEvent   = "underspan.recording"
	pieceVersion = 1

	keyVersion = "recording.version"
	keyAbout   = "recording.about"
	keyOffset  = "recording.offset"
)

const (
	// PieceBytes is the size of a piece, which fits in a message to a Kafka broker with its defaults.
	PieceBytes = 512 << 10
	// MaxRecordingBytes is the largest recording that a store takes.
	MaxRecordingBytes = 1 << 30
	maxAboutBytes     = 256 << 10
)

// BadPiece is the reason for which a malformed piece of a recording is refused.
const BadPiece = "bad_recording"

// RecordingLogs yields a recording's file, a piece to a batch.
func RecordingLogs(about *pb.Recording, file []byte, saved time.Time) iter.Seq[plog.Logs] {
	return func(yield func(plog.Logs) bool) {
		description, _ := protojson.Marshal(about) // its texts are valid
		offset := 0
		for piece := range slices.Chunk(file, PieceBytes) {
			logs := plog.NewLogs()
			resource := logs.ResourceLogs().AppendEmpty()
			resource.Resource().Attributes().PutStr(attr.Stream, attr.RecordingsStream)
			r := resource.ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
			r.SetEventName(pieceEvent)
			r.SetTimestamp(pcommon.NewTimestampFromTime(saved))
			r.Body().SetEmptyBytes().FromRaw(piece)
			r.Attributes().PutInt(keyVersion, pieceVersion)
			r.Attributes().PutStr(keyAbout, string(description))
			r.Attributes().PutInt(keyOffset, int64(offset))
			if !yield(logs) {
				return
			}
			offset += len(piece)
		}
	}
}

// HasPiece reports whether any record is a piece of a recording.
func HasPiece(logs plog.Logs) bool {
	for _, resource := range logs.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			for _, r := range scope.LogRecords().All() {
				if r.EventName() == pieceEvent {
					return true
				}
			}
		}
	}
	return false
}

func (b *Batch) addPiece(r plog.LogRecord) {
	version, _ := r.Attributes().Get(keyVersion)
	about, described := r.Attributes().Get(keyAbout)
	offset, placed := r.Attributes().Get(keyOffset)
	if !described || !placed || version == (pcommon.Value{}) || r.Body().Type() != pcommon.ValueTypeBytes || len(about.Str()) > maxAboutBytes {
		b.Refuse(BadPiece)
		return
	}
	p := &pb.RecordingPiece{Recording: &pb.Recording{}, Offset: uint64(offset.Int()), Data: r.Body().Bytes().AsRaw(), StartTimeUnixNano: int64(r.Timestamp())}
	err := protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(about.Str()), p.Recording)
	switch size := p.Recording.Bytes; {
	case version.Int() > pieceVersion:
		b.Refuse(Newer)
	case r.Timestamp() == 0 || r.Timestamp() > math.MaxInt64:
		b.Refuse(BadTime)
	case err != nil || p.Recording.Id == "" || size > MaxRecordingBytes || p.Offset >= size || p.Offset%PieceBytes != 0 || uint64(len(p.Data)) != min(PieceBytes, size-p.Offset):
		b.Refuse(BadPiece)
	default:
		b.Pieces = append(b.Pieces, p)
	}
}
