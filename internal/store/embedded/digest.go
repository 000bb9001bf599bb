package embedded

import (
	"encoding/binary"
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/store"
)

// A digest is what sums need of a block's spans, in about twenty bytes each. SQLite takes
// seconds to group a million rows, and a rollup would fix the steps and the filters.
//
// Each span is five varints: twice its kind's number, plus one if it missed; its start after the
// block's oldest; its duration; the nanoseconds that it lost; and the hash of its business id, or 0.
// The first of a kind is followed by a Span message with that kind's names, and its length before it.
type digest struct {
	origin int64
	kinds  map[kindKey]uint64
	data   []byte
}

type kindKey struct {
	store.GroupKey
	host, event string
	pid         uint32
}

func (d *digest) add(s *pb.Span) {
	key := kindKey{store.GroupOf(s), s.Host, s.Business.GetEvent(), s.Verdict.GetCulprit().GetPid()}
	n, known := d.kinds[key]
	if d.kinds == nil {
		d.kinds = map[kindKey]uint64{}
	}
	if !known {
		n = uint64(len(d.kinds))
		d.kinds[key] = n
	}
	for _, v := range [...]uint64{
		2*n + protowire.EncodeBool(store.Missed(s)), uint64(s.StartTimeUnixNano - d.origin), uint64(s.DurationNano),
		uint64(math.Round(store.LostMs(s) * 1e6)), hashOfID(s.Business.GetId()),
	} {
		d.data = binary.AppendUvarint(d.data, v)
	}
	if !known {
		names, _ := proto.Marshal(&pb.Span{ // the same texts have been marshalled into the block
			Service: s.Service, Name: s.Name, Host: s.Host, Entry: s.Entry,
			Verdict:  &pb.Verdict{RootCause: key.RootCause, Culprit: &pb.Task{Name: key.Culprit, Pid: key.pid}},
			Business: &pb.Business{Event: key.event, Inherited: s.Business.GetInherited()},
		})
		d.data = protowire.AppendBytes(d.data, names)
	}
}

func hashOfID(id string) uint64 {
	if id == "" {
		return 0
	}
	return uint64(hashOf(id)) & (1<<47 - 1)
}

// kind is the spans that have all their names in common.
type kind struct {
	store.GroupKey
	chosen bool
	// group spares a reader that sums by kind a lookup for each span.
	group *store.Group
}

// fact is the rest of one span.
type fact struct {
	start, duration int64
	lostMs          float64
	missed          bool
}

// mostKinds bounds a reader's memory where names have ids in them.
const mostKinds = 10 * store.MaxGroups

var errDigest = errors.New("a digest is corrupt")

type digestReader struct {
	filter store.SpanFilter
	times  func(start, duration int64) bool
	known  map[string]*kind
	kinds  []*kind
}

func newDigestReader(f store.SpanFilter) *digestReader {
	return &digestReader{filter: f, times: f.Times(), known: map[string]*kind{}}
}

// read visits the spans that the filter chooses.
func (r *digestReader) read(origin int64, data []byte, visit func(*kind, fact)) error {
	id := hashOfID(r.filter.Fields.GetBusinessId())
	for r.kinds = r.kinds[:0]; len(data) > 0; {
		var v [5]uint64
		for i := range v {
			value, n := binary.Uvarint(data)
			if n <= 0 {
				return errDigest
			}
			v[i], data = value, data[n:]
		}
		if v[0]/2 == uint64(len(r.kinds)) {
			names, n := protowire.ConsumeBytes(data)
			if n < 0 || r.learn(names) != nil {
				return errDigest
			}
			data = data[n:]
		} else if v[0]/2 > uint64(len(r.kinds)) {
			return errDigest
		}
		k, f := r.kinds[v[0]/2], fact{origin + int64(v[1]), int64(v[2]), float64(v[3]) / 1e6, v[0]%2 == 1}
		if k.chosen && (id == 0 || id == v[4]) && r.times(f.start, f.duration) {
			visit(k, f)
		}
	}
	return nil
}

func (r *digestReader) learn(names []byte) error {
	k := r.known[string(names)]
	if k == nil {
		s := &pb.Span{Business: &pb.Business{}}
		if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(names, s); err != nil {
			return err
		}
		s.Business.Id = r.filter.Fields.GetBusinessId() // that is told span by span
		if k = (&kind{GroupKey: store.GroupOf(s), chosen: r.filter.MatchesNames(s)}); len(r.known) < mostKinds {
			r.known[string(names)] = k
		}
	}
	r.kinds = append(r.kinds, k)
	return nil
}
