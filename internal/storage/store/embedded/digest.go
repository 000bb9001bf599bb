package embedded

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/store"
)

// A digest is what sums need of a block's spans, in about twenty bytes each. SQLite takes
// seconds to group a million rows, and a rollup would fix the steps and the filters.
//
// Each span is five varints: twice the id of its kind, plus one if it missed; its start after the
// block's oldest; its duration; the nanoseconds that it lost; and the hash of its business id, or 0.
// A kind is a row of its own: a Span message with the names that its spans have in common.
func appendDigest(digest []byte, origin, kind int64, s *pb.Span) []byte {
	for _, v := range [...]uint64{
		2*uint64(kind) + protowire.EncodeBool(store.Missed(s)), uint64(s.StartTimeUnixNano - origin), uint64(s.DurationNano),
		uint64(math.Round(store.LostMs(s) * 1e6)), hashOfID(s.Business.GetId()),
	} {
		digest = binary.AppendUvarint(digest, v)
	}
	return digest
}

func hashOfID(id string) uint64 {
	if id == "" {
		return 0
	}
	return uint64(hashOf(id)) & (1<<47 - 1)
}

// fact is one span of a digest.
type fact struct {
	kind, id        uint64
	start, duration int64
	lostMs          float64
	missed          bool
}

var errDigest = errors.New("a digest is corrupt")

func readDigest(digest []byte, origin int64, visit func(fact)) error {
	for len(digest) > 0 {
		var v [5]uint64
		for i := range v {
			value, n := binary.Uvarint(digest)
			if n <= 0 {
				return errDigest
			}
			v[i], digest = value, digest[n:]
		}
		visit(fact{v[0] / 2, v[4], origin + int64(v[1]), int64(v[2]), float64(v[3]) / 1e6, v[0]%2 == 1})
	}
	return nil
}

// namer gives the kinds of one write their ids. It stretches each over all of the write's
// times, and keeps it until the write's last block goes.
type namer struct {
	upsert         *sql.Stmt
	oldest, newest int64
	ids            map[kindKey]int64
}

type kindKey struct {
	store.GroupKey
	host, event string
	pid         uint32
}

func newNamer(ctx context.Context, tx *sql.Tx, blocks []*block) (n *namer, err error) {
	n = &namer{oldest: math.MaxInt64, ids: map[kindKey]int64{}}
	for _, b := range blocks {
		if len(b.spans) > 0 {
			n.oldest, n.newest = min(n.oldest, b.oldest), max(n.newest, b.newest)
		}
	}
	n.upsert, err = tx.PrepareContext(ctx, `INSERT INTO kinds VALUES (NULL, ?1, ?2, ?3, ?4)
		ON CONFLICT (Names) DO UPDATE SET Oldest = min(Oldest, ?2), Newest = max(Newest, ?3), Block = ?4 RETURNING Id`)
	return n, err
}

func (n *namer) idOf(ctx context.Context, s *pb.Span, lastBlock int64) (int64, error) {
	key := kindKey{store.GroupOf(s), s.Host, s.Business.GetEvent(), s.Verdict.GetCulprit().GetPid()}
	id, known := n.ids[key]
	if known {
		return id, nil
	}
	names, err := proto.Marshal(&pb.Span{
		Service: s.Service, Name: s.Name, Host: s.Host, Entry: s.Entry,
		Verdict:  &pb.Verdict{RootCause: key.RootCause, Culprit: &pb.Task{Name: key.Culprit, Pid: key.pid}},
		Business: &pb.Business{Event: key.event, Inherited: s.Business.GetInherited()},
	})
	if err == nil {
		err = n.upsert.QueryRowContext(ctx, names, n.oldest, n.newest, lastBlock).Scan(&id)
	}
	n.ids[key] = id
	return id, err
}
