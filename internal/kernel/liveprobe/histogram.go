package liveprobe

import "math"

// As in bpf/live/calls.h.
const (
	subBits     = 6
	bucketCount = 42 << subBits
)

// Bucket counts the calls that took from From up to, and not including, To nanoseconds.
type Bucket struct {
	From  uint64 `json:"from_ns"`
	To    uint64 `json:"to_ns"`
	Count uint64 `json:"count"`
}

// Histogram holds times in nanoseconds. A bucket is at most 1/64 of its value wide, and only the
// buckets in use are listed.
type Histogram struct {
	Count   uint64   `json:"count"`
	P50     uint64   `json:"p50_ns"`
	P90     uint64   `json:"p90_ns"`
	P99     uint64   `json:"p99_ns"`
	P999    uint64   `json:"p999_ns"`
	P9999   uint64   `json:"p9999_ns"`
	Max     uint64   `json:"max_ns"`
	Sum     uint64   `json:"sum_ns"`
	Buckets []Bucket `json:"buckets"`
}

func newHistogram(counts []uint64, sum, longest uint64) Histogram {
	h := Histogram{Sum: sum, Max: longest, Buckets: []Bucket{}}
	for i, count := range counts {
		if count > 0 {
			shift := max(i>>subBits, 1) - 1
			from := uint64(i-shift<<subBits) << shift
			h.Buckets = append(h.Buckets, Bucket{from, from + 1<<shift, count})
			h.Count, h.Max = h.Count+count, max(h.Max, from) // two threads may have raced to set the maximum
		}
	}
	h.P50, h.P90, h.P99, h.P999, h.P9999 = h.quantile(5000), h.quantile(9000), h.quantile(9900), h.quantile(9990), h.quantile(9999)
	return h
}

// quantile gives the time of the call at the nearest rank, as the middle of its bucket.
func (h Histogram) quantile(perTenThousand float64) uint64 {
	rank, seen := uint64(math.Ceil(float64(h.Count)*perTenThousand/1e4)), uint64(0)
	for _, b := range h.Buckets {
		seen += b.Count
		if seen >= rank && rank < h.Count {
			return min((b.From+b.To)/2, h.Max)
		}
	}
	return h.Max
}
