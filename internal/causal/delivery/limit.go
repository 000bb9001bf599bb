package delivery

import "slices"

// RequestBytes is a size of OTLP protobuf under gRPC's 4 MiB, nginx's 1 MiB and Kafka's million
// bytes, with room to spare. An SDK's usual batch fits it, explained.
const RequestBytes = 512 << 10

// MinRequestBytes is the least that a limit may be.
const MinRequestBytes = 1024

// maxRequestBytes is under gRPC's 4 MiB. Batches that have waited for the timeline reach a batch
// processor together, so even an application's own spans may come in larger batches than otherwise.
const maxRequestBytes = 4_000_000

// A Measure is what a back end's limit applies to.
type Measure string

const (
	// Protobuf is the whole request as uncompressed OTLP protobuf, as with gRPC.
	Protobuf Measure = "protobuf"
	// Encoded is the whole request after compression or in another encoding, where a byte that we
	// have added may weigh more than one of the application's.
	Encoded Measure = "encoded"
	// Regrouped is whatever the exporter makes of requests by merging or dividing them, so that the
	// size of a stock collector's request says nothing.
	Regrouped Measure = "regrouped"
)

// Measures lists every Measure, the strictest last.
var Measures = []Measure{Protobuf, Encoded, Regrouped}

// Limit says how large a request may be.
type Limit struct {
	// Bytes of OTLP protobuf are always allowed.
	Bytes   int
	Measure Measure
}

// NoLimit is the largest that a limit may be.
var NoLimit = Limit{1 << 30, Protobuf}

// And returns a limit that keeps to both l and other.
func (l Limit) And(other Limit) Limit {
	return Limit{min(l.Bytes, other.Bytes), Measures[max(slices.Index(Measures, l.Measure), slices.Index(Measures, other.Measure))]}
}

// size is bytes of OTLP protobuf: the application's, and ours.
type size struct{ own, added int }

func (s size) plus(other size) size { return size{s.own + other.own, s.added + other.added} }

// capacity returns how many of the application's bytes alone, and how many of ours alone, a request holds.
// stock is the size of a stock collector's request.
func (l Limit) capacity(stock int) size {
	large := max(l.Bytes, min(stock, maxRequestBytes))
	switch l.Measure {
	case Protobuf:
		return size{large, large}
	case Regrouped:
		return size{l.Bytes, l.Bytes}
	default:
		return size{large, l.Bytes}
	}
}

// holds reports whether a request fits the capacity s: whether request.own/s.own + request.added/s.added <= 1.
func (s size) holds(request size) bool {
	return request.own*s.added+request.added*s.own <= s.own*s.added
}
