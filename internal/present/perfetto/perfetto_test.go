package perfetto

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/present/perfetto/perfettotest"
	"github.com/underspan/underspan/internal/storage/rows"
)

func TestAnyTraceIsWellFormedAndWhole(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var b rows.Batch
		// Two hosts have the same pids, and slices overlap at will.
		host := func() string { return []string{"", "a", "b"}[r.IntN(3)] }
		task := func() *pb.Task { return rows.Known(&pb.Task{Pid: r.Uint32N(3), Tid: r.Uint32N(3)}) }
		start, length := func() int64 { return 1.8e18 + r.Int64N(30_000) }, func() int64 { return r.Int64N(20_000) }
		for n := range 1 + r.IntN(20) {
			id, parent := fmt.Sprint(n), fmt.Sprint(r.IntN(20))
			b.Spans = append(b.Spans, &pb.Span{SpanId: id, ParentSpanId: parent, Host: host(), Task: task(), StartTimeUnixNano: start(), DurationNano: length()})
			b.Edges = append(b.Edges, &pb.Edge{Id: "e" + id, ParentId: []string{"", "e"}[n%2] + parent, Host: host(), Task: task(), StartTimeUnixNano: start(), DurationNano: length()})
			e := &pb.Event{Kind: []string{"wait", "block"}[n%2], Cause: id, Detail: id, Host: host(), Task: task(), StartTimeUnixNano: start(), DurationNano: length()}
			b.Events = append(b.Events, e, e, &pb.Event{Kind: "sample", StartTimeUnixNano: start()})
		}
		var file bytes.Buffer
		require.NoError(t, Write(&file, &b))
		places, _ := perfettotest.Check(t, file.Bytes())
		assert.Len(t, places, 3*len(b.Spans))
	}
}
