package metrics

import (
	"math"
	"slices"
	"time"
)

// A histogram has 2^scale buckets to a doubling, so a bucket's middle is within 4.5% of every value
// in it.
const (
	scale     = 3
	perOctave = 1 << scale
	// The probes' buckets of time count in 2^-timeOctaves seconds.
	timeOctaves = 30
)

type labels [3]string

type seriesKey struct {
	metric *metric
	labels labels
}

type series struct {
	opened, changed time.Time
	count, sum      uint64
	// first is the probes' number for the bucket in buckets[0].
	first   int
	zeroes  uint64
	buckets []uint64
	level   float64
	// recent is what sum has gained since the last ranking.
	recent uint64
	// retired is set once the series has ended, until it has been sent once more to say so.
	retired bool
}

func (s *series) observe(bucket int, count uint64) {
	s.count += count
	if bucket == 0 {
		s.zeroes += count
		return
	}
	if len(s.buckets) == 0 {
		s.first = bucket
	}
	if lack := s.first - bucket; lack > 0 {
		s.buckets, s.first = slices.Insert(s.buckets, 0, make([]uint64, lack)...), bucket
	}
	if lack := bucket - s.first - len(s.buckets) + 1; lack > 0 {
		s.buckets = append(s.buckets, make([]uint64, lack)...)
	}
	s.buckets[bucket-s.first] += count
}

// bucketOf numbers a time's bucket as the probes do.
func bucketOf(d time.Duration) int {
	if d <= 0 {
		return 0
	}
	return int(math.Ceil(perOctave*(math.Log2(d.Seconds())+timeOctaves))) + 1
}

// index converts the probes' number of a bucket to OTLP's, where bucket i starts just above base^i.
func index(m *metric, bucket int) int {
	if m.isTime() {
		return bucket - 2 - timeOctaves*perOctave
	}
	return bucket - 2
}
