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

// appendDigest adds a span to a digest. A digest holds what summaries need of a block's spans, in
// about twenty bytes each. SQLite takes seconds to group a million rows, and a rollup table would
// fix the steps and the filters in advance.
//
// Each span is five varints: twice the id of its kind, plus one if it missed its deadline; its
// start relative to origin, the block's oldest; its duration; the nanoseconds that it lost; and the
// hash of its business id, or 0. A kind is a row of the table kinds: a Span message with the names
// (service, operation, host, cause and so on) that its spans have in common.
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

// digestSpan is one decoded span of a digest.
type digestSpan struct {
	kind, id        uint64
	start, duration int64
	lostMs          float64
	missed          bool
}

var errDigest = errors.New("a digest is corrupt")

func readDigest(digest []byte, origin int64, visit func(digestSpan)) error {
	for len(digest) > 0 {
		var v [5]uint64
		for i := range v {
			value, n := binary.Uvarint(digest)
			if n <= 0 {
				return errDigest
			}
			v[i], digest = value, digest[n:]
		}
		visit(digestSpan{v[0] / 2, v[4], origin + int64(v[1]), int64(v[2]), float64(v[3]) / 1e6, v[0]%2 == 1})
	}
	return nil
}

// kindTable finds or creates the ids of the kinds in one write. It widens each kind's time range to
// cover the whole write, and ties the kind to the write's last block, so that retention removes the
// kind only with that block.
type kindTable struct {
	upsert         *sql.Stmt
	oldest, newest int64
	ids            map[kindKey]int64
}

type kindKey struct {
	store.GroupKey
	host, event string
	pid         uint32
}

func newKindTable(ctx context.Context, tx *sql.Tx, blocks []*block) (n *kindTable, err error) {
	n = &kindTable{oldest: math.MaxInt64, ids: map[kindKey]int64{}}
	for _, b := range blocks {
		if len(b.spans) > 0 {
			n.oldest, n.newest = min(n.oldest, b.oldest), max(n.newest, b.newest)
		}
	}
	n.upsert, err = tx.PrepareContext(ctx, `INSERT INTO kinds VALUES (NULL, ?1, ?2, ?3, ?4)
		ON CONFLICT (Names) DO UPDATE SET Oldest = min(Oldest, ?2), Newest = max(Newest, ?3), Block = ?4 RETURNING Id`)
	return n, err
}

func (n *kindTable) idOf(ctx context.Context, s *pb.Span, lastBlock int64) (int64, error) {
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
