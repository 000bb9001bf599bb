package liveprobe

import (
	"math/bits"
	"testing"

	"github.com/stretchr/testify/assert"
)

func bucketOf(ns uint64) int {
	shift := max(bits.Len64(ns>>subBits), 1) - 1
	return shift<<subBits + int(ns>>shift)
}

func TestQuantilesAreWithinOnePercent(t *testing.T) {
	counts := make([]uint64, bucketCount)
	for ns, count := range map[uint64]uint64{90: 50000, 1234: 40000, 56789: 9000, 2e6: 900, 3e9: 90, 8e13: 10} {
		counts[bucketOf(ns)] += count
	}
	h := newHistogram(counts, 0, 8e13)
	assert.EqualValues(t, 100000, h.Count)
	for want, got := range map[uint64]uint64{90: h.P50, 1234: h.P90, 56789: h.P99, 2e6: h.P999, 3e9: h.P9999, 8e13: h.Max} {
		assert.InEpsilon(t, want, got, 0.01)
	}
	assert.Equal(t, Histogram{Buckets: []Bucket{}}, newHistogram(nil, 0, 0))
}
