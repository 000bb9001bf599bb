package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	pb "github.com/underspan/underspan/api/underspan/v1"
)

// MaxRecordings bounds the result of Store.Recordings.
const MaxRecordings = 1000

// ErrNoRecording says that a store has no piece of a recording.
var ErrNoRecording = errors.New("the store has no such recording")

// Recording assembles a recording's file from its pieces. It fails if any piece is missing.
func Recording(ctx context.Context, s Store, id string) (file []byte, err error) {
	pieces, err := s.Pieces(ctx, id)
	if err != nil {
		return nil, err
	} else if len(pieces) == 0 {
		return nil, fmt.Errorf("%w: %.80q", ErrNoRecording, id)
	}
	slices.SortFunc(pieces, func(a, b *pb.RecordingPiece) int { return cmp.Compare(a.Offset, b.Offset) })
	for _, p := range pieces {
		if p.Offset == uint64(len(file)) {
			file = append(file, p.Data...)
		}
	}
	if uint64(len(file)) != pieces[0].Recording.Bytes {
		return nil, fmt.Errorf("recording %s lacks its bytes from %d on: they may be on their way, or have expired", id, len(file))
	}
	return file, nil
}

// RecordingsOf lists the recordings that were saved for a verdict on a trace, or every recording if
// traceID is empty.
func RecordingsOf(ctx context.Context, s Store, traceID string) ([]*pb.Recording, error) {
	all, err := s.Recordings(ctx, traceID)
	return slices.DeleteFunc(all, func(r *pb.Recording) bool { return traceID != "" && !slices.Contains(r.TraceIds, traceID) }), err
}
