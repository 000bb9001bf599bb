package hostile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/envelope"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
	"github.com/underspan/underspan/testbed/internal/fault"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// The kernel ends a program that passes either cap. Input that met no limit would take
// gigabytes, or many minutes.
const capMiB, capSeconds = 512, 30

// capped is the wrapper that runs a command under the caps.
func capped(t *testing.T, mib int) []string {
	t.Helper()
	harness.Need(t)
	group, err := fault.MemoryLimit(mib << 20)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, group.Close()) })
	return []string{"sh", "-c", `echo $$ >"$0" && ulimit -t ` + strconv.Itoa(capSeconds) + ` && exec "$@"`, filepath.Join(group.Dir, "cgroup.procs")}
}

const us = time.Microsecond

func numbered(n int) (id [8]byte) {
	binary.BigEndian.PutUint64(id[:], uint64(n+1))
	return id
}

func TestSpansThatAreMadeToBeDearAreAllForwarded(t *testing.T) {
	// One thread has 4,000 runs and waits, and any span can be made to cover them all.
	b := invented()
	thread := b.Thread(unusedPID, unusedPID).Run(time.Millisecond)
	for range 2000 {
		thread.Wait(50*us, tt.Wait{Syscall: "epoll_wait"}).Run(50 * us)
	}
	thread.Run(time.Millisecond)
	timeline, start, end := envelope.Wrap(b.Chunk(time.Second)), b.Wall(500*us), b.Wall(thread.Now-500*us)

	const many = 10_000
	for name, fill := range map[string]func(ptrace.Traces){
		"each the parent of the next, in a ring": func(to ptrace.Traces) {
			spans := addResource(to)
			for i := range many {
				span := addSpan(spans, "ring", start+int64(i), end-int64(i))
				span.SetKind(ptrace.SpanKindClient)
				span.SetSpanID(numbered(i))
				span.SetParentSpanID(numbered((i + 1) % many))
			}
		},
		"short and at one instant": func(to ptrace.Traces) {
			spans := addResource(to)
			for i := range many {
				span := addSpan(spans, "short", start+int64(i), start+int64(200*us))
				span.SetSpanID(numbered(i))
				span.SetParentSpanID(numbered((i + 1) % many))
			}
		},
		"each a resource and an operation of its own": func(to ptrace.Traces) {
			for i := range many {
				addSpan(addResource(to), strconv.Itoa(i), start, end)
			}
		},
		"with 200,000 attributes like ours": func(to ptrace.Traces) {
			attributes := map[string]any{attr.Join: "timing"}
			for i := range 200_000 {
				attributes["causal."+strconv.Itoa(i)] = true
			}
			require.NoError(t, addSpan(addResource(to), "wide", start, end).Attributes().FromRaw(attributes))
		},
	} {
		for _, all := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", with explain_all ", all), func(t *testing.T) {
				n := newNode(t)
				n.gateway(fmt.Sprint("timeline: {trust_remote: true}, explain_all: ", all), capped(t, capMiB)...)
				post(t, n.http, timeline)
				sent := ptrace.NewTraces()
				fill(sent)
				post(t, n.http, sent)
				require.NoError(t, n.Stop())
				forwarded := 0
				for _, span := range harness.Spans(t, n.out) {
					if !span.IsKernel && (!all || span.Text(attr.PID) != "" || span.Text(attr.Unexplained) == "shed") {
						forwarded++
					}
				}
				assert.Equal(t, sent.SpanCount(), forwarded)
			})
		}
	}
}

// nested is a request whose one span has an array in an array, so many deep.
func nested(depth int) []byte {
	field := func(number protowire.Number, size int) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.BytesType), uint64(size))
	}
	var heads [][]byte
	size := 0
	wrap := func(numbers ...protowire.Number) {
		for _, number := range numbers {
			heads = append(heads, field(number, size))
			size += len(heads[len(heads)-1])
		}
	}
	for range depth {
		wrap(1, 5) // ArrayValue.values, AnyValue.array_value
	}
	wrap(2, 9, 2, 2, 1) // the value of an attribute of a span of a scope of a resource
	body := make([]byte, 0, size)
	for i := range heads {
		body = append(body, heads[len(heads)-1-i]...)
	}
	return body
}

func TestFloodsOfTimelinesAndDeepValuesLeaveTheCollectorWorking(t *testing.T) {
	n := newNode(t)
	n.gateway("timeline: {trust_remote: true}", capped(t, capMiB)...)
	b := invented()
	thread := b.Thread(unusedPID, unusedPID)
	for range 3000 {
		thread.Sleep(50 * us).Run(50 * us)
	}
	chunk := b.Chunk(time.Second)
	for i := range capMiB << 20 / len(chunk.Records) {
		chunk.Source.ID = strconv.Itoa(i % 200)
		chunk.Sequence++
		post(t, n.http, envelope.Wrap(chunk))
	}
	chunk.Records = bytes.Repeat(chunk.Records, 1+envelope.MaxRecordBytes/len(chunk.Records))
	post(t, n.http, envelope.Wrap(chunk))
	assert.NoError(t, n.AwaitOutput("over the limit of 1048576"))

	assert.Equal(t, http.StatusOK, postBytes(t, n.http, "application/x-protobuf", nested(10)))
	assert.Equal(t, http.StatusBadRequest, postBytes(t, n.http, "application/x-protobuf", nested(2_000_000)))
	last := ptrace.NewTraces()
	addSpan(addResource(last), "last", 1, 2)
	post(t, n.http, last)
	assert.Contains(t, n.finish(), "last")
}
