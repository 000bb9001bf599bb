package fleet

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/storage/rows"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
	"github.com/underspan/underspan/testbed/zoo"
)

// incidents are a spread of causes, with short chains and long.
var incidents = strings.Fields(`hot_loop neighbour quota slow_fsync cold_read mutex mutex_over_fsync file_lock nap slow_child slow_peer busy_peer peer_of_peer nagle`)

// recorded returns what an agent would send to Kafka of some real incidents and their controls.
func recorded(b *testing.B) st.Sample {
	z, err := zoo.Open()
	require.NoError(b, err)
	defer func() { require.NoError(b, z.Close()) }()
	dir, sample := b.TempDir(), st.NewSample()
	for _, name := range incidents {
		_, err := z.Run(zoo.Options{Rounds: 5, Config: fmt.Sprintf(`yaml:
connectors: {evidence: {}}
exporters: {file/spans: {path: %q}, file/events: {path: %q}}
service:
  pipelines:
    traces: {exporters: [evidence]}
    traces/evidence: {receivers: [evidence], exporters: [file/spans]}
    logs/evidence: {receivers: [evidence], exporters: [file/events]}`, dir+"/spans", dir+"/events")}, name)
		require.NoError(b, err)
		for _, file := range []string{"spans", "events"} {
			text, err := os.ReadFile(filepath.Join(dir, file))
			require.NoError(b, err)
			for line := range strings.Lines(string(text)) {
				traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(line))
				require.NoError(b, err)
				logs, err := new(plog.JSONUnmarshaler).UnmarshalLogs([]byte(line))
				require.NoError(b, err)
				traces.ResourceSpans().MoveAndAppendTo(sample.Traces.ResourceSpans())
				logs.ResourceLogs().MoveAndAppendTo(sample.Logs.ResourceLogs())
			}
		}
	}
	require.NotEmpty(b, rows.FromLogs(sample.Logs).Events)
	return sample
}

// again appends the n-th repeat of a sample. Every id is new and every time is off by a
// little, so that repeats compress no better than real requests would.
func again(to, sample st.Sample, n int, shift time.Duration) {
	random := rand.New(rand.NewPCG(uint64(n), 3))
	renew := func(id []byte) {
		if seed := binary.BigEndian.Uint64(id); seed != 0 {
			for ids := rand.NewPCG(seed, uint64(n)); len(id) > 0; id = id[8:] {
				binary.BigEndian.PutUint64(id, ids.Uint64())
			}
		}
	}
	later := func(at pcommon.Timestamp) pcommon.Timestamp {
		return at + pcommon.Timestamp(shift) + pcommon.Timestamp(random.IntN(1000))
	}
	blur := func(attributes pcommon.Map) {
		same := map[float64]float64{} // equal times stay equal
		for key, v := range attributes.All() {
			if strings.HasSuffix(key, "_ms") {
				if _, ok := same[v.Double()]; !ok {
					same[v.Double()] = math.Round(v.Double()*(0.9+0.2*random.Float64())*1e6) / 1e6
				}
				v.SetDouble(same[v.Double()])
			}
		}
	}
	for _, from := range sample.Traces.ResourceSpans().All() {
		resource := to.Traces.ResourceSpans().AppendEmpty()
		from.CopyTo(resource)
		for _, scope := range resource.ScopeSpans().All() {
			for _, s := range scope.Spans().All() {
				trace, id, parent := s.TraceID(), s.SpanID(), s.ParentSpanID()
				renew(trace[:])
				renew(id[:])
				renew(parent[:])
				s.SetTraceID(trace)
				s.SetSpanID(id)
				s.SetParentSpanID(parent)
				s.SetStartTimestamp(later(s.StartTimestamp()))
				s.SetEndTimestamp(later(s.EndTimestamp()) + 1000)
				blur(s.Attributes())
			}
		}
	}
	for _, from := range sample.Logs.ResourceLogs().All() {
		resource := to.Logs.ResourceLogs().AppendEmpty()
		from.CopyTo(resource)
		for _, r := range resource.ScopeLogs().At(0).LogRecords().All() {
			trace, id := r.TraceID(), r.SpanID()
			renew(trace[:])
			renew(id[:])
			r.SetTraceID(trace)
			r.SetSpanID(id)
			r.SetTimestamp(later(r.Timestamp()))
			blur(r.Attributes())
		}
	}
}
