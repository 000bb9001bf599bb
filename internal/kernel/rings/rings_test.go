package rings_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/kernel/rings"
	"github.com/underspan/underspan/internal/kernel/rings/ringstest"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/record/layout"
)

func open(t testing.TB, l rings.Layout) *ringstest.Writer {
	t.Helper()
	w, err := ringstest.Open(l)
	if errors.Is(err, os.ErrPermission) && os.Getenv("CI") == "" {
		t.Skip("this test needs CAP_BPF and CAP_PERFMON")
	}
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, w.Close()) })
	return w
}

// recordAt makes a record of no known type, whose other bytes depend on its time.
func recordAt(at record.Time, size int) record.Record {
	r := bytes.Repeat([]byte{byte(at) | 0x80}, size)
	binary.LittleEndian.PutUint16(r[layout.AtHeaderSize:], uint16(size))
	binary.LittleEndian.PutUint64(r[layout.AtHeaderTime:], uint64(at))
	binary.LittleEndian.PutUint64(r[layout.AtHeaderDuration:], 0)
	return r
}

func read(t *testing.T, w *ringstest.Writer, cutoff record.Time) (all []byte, chunks int) {
	t.Helper()
	require.NoError(t, w.Flush())
	ended := false
	w.Reader.Read(cutoff, func(records []byte, last bool) {
		require.False(t, ended)
		require.LessOrEqual(t, len(records), 512<<10)
		all, chunks, ended = append(all, records...), chunks+1, last
	})
	require.True(t, ended)
	return all, chunks
}

func TestTheLayoutFollowsTheCPUs(t *testing.T) {
	for cpus, want := range map[int]rings.Layout{1: {1, 8 << 20}, 2: {2, 4 << 20}, 6: {4, 4 << 20}, 16: {16, 4 << 20}, 384: {16, 4 << 20}} {
		assert.Equal(t, want, rings.Split(rings.DefaultBytes(cpus), cpus), cpus)
	}
	assert.Equal(t, rings.Layout{Count: 4, Bytes: 2 << 20}, rings.Split(8<<20, 64))
	assert.Equal(t, rings.Layout{Count: 1, Bytes: 64 << 10}, rings.Split(64<<10, 64))
}

// The rings wrap many times, and some records are written before a cutoff that they are later than.
func TestRecordsComeOutWholeAndInOrder(t *testing.T) {
	for _, count := range []int{1, 2, 16} {
		w, random := open(t, rings.Layout{Count: count, Bytes: 64 << 10}), rand.New(rand.NewPCG(1, 2))
		var want, got []byte
		var now record.Time
		for range 200 {
			for range random.IntN(100) {
				now++
				r := recordAt(now, record.HeaderSize+random.IntN(400))
				require.NoError(t, w.Write(random.IntN(64), r))
				want = append(want, r...)
			}
			records, _ := read(t, w, now-record.Time(random.IntN(20)))
			got = append(got, records...)
		}
		records, _ := read(t, w, now)
		assert.True(t, bytes.Equal(want, append(got, records...)), "%d rings", count)
		assert.Zero(t, w.Lost)
	}
}

func TestARecordAfterTheCutoffWaitsForEarlierOnes(t *testing.T) {
	w := open(t, rings.Layout{Count: 2, Bytes: 64 << 10})
	early, late := recordAt(11, 40), recordAt(12, 40)
	require.NoError(t, w.Write(1, late))
	got, _ := read(t, w, 10)
	assert.Empty(t, got)
	require.NoError(t, w.Write(0, early))
	got, _ = read(t, w, 20)
	assert.Equal(t, []byte(append(early, late...)), got)
}

func TestARecordThatIsWrittenLateKeepsItsPlaceInItsRing(t *testing.T) {
	w := open(t, rings.Layout{Count: 2, Bytes: 64 << 10})
	var want []byte
	for _, each := range []struct{ cpu, at int }{{0, 10}, {1, 11}, {1, 2}, {0, 12}, {1, 13}} {
		r := recordAt(record.Time(each.at), 40)
		require.NoError(t, w.Write(each.cpu, r))
		want = append(want, r...)
	}
	got, _ := read(t, w, 20)
	assert.Equal(t, want, got)
}

func TestAFullRingIsReadInChunksAndThenHasRoom(t *testing.T) {
	w := open(t, rings.Layout{Count: 2, Bytes: 1 << 20})
	const written, size = 5000, 248
	for range 2 {
		w.Lost = 0
		for at := range record.Time(written) {
			require.NoError(t, w.Write(1, recordAt(at, size)))
		}
		got, chunks := read(t, w, written)
		assert.Equal(t, 2, chunks)
		assert.Len(t, got, 1<<20/(size+8)*size-size)
		assert.Equal(t, written-len(got)/size, int(w.Lost))
	}
}

func TestUnusedBytesOfAReservationAreLeftOut(t *testing.T) {
	w := open(t, rings.Layout{Count: 1, Bytes: 64 << 10})
	require.NoError(t, w.Write(0, append(recordAt(1, 41), make([]byte, 300)...)))
	got, _ := read(t, w, 1)
	assert.Equal(t, []byte(recordAt(1, 41)), got)
}

func BenchmarkRead(b *testing.B) {
	const records = 100_000
	w, random := open(b, rings.Layout{Count: 16, Bytes: 4 << 20}), rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		b.StopTimer()
		for at := range record.Time(records) {
			_ = w.Write(random.IntN(64), recordAt(at, 52+4*random.IntN(2)))
		}
		require.NoError(b, w.Flush())
		b.StartTimer()
		require.EqualValues(b, records, w.Reader.Read(records, func([]byte, bool) {}).Records)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/records, "ns/record")
}
