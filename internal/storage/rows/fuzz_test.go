package rows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"google.golang.org/protobuf/proto"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
)

func FuzzFromLogs(f *testing.F) {
	for logs := range RecordingLogs(&pb.Recording{Id: "a", Bytes: 4}, []byte("file"), time.Unix(1, 0)) {
		scope := logs.ResourceLogs().At(0).ScopeLogs().AppendEmpty()
		scope.Scope().SetName(attr.EventScope)
		event := scope.LogRecords().AppendEmpty()
		event.SetEventName("kernel.wait")
		event.SetTimestamp(1e9)
		require.NoError(f, event.Attributes().FromRaw(map[string]any{attr.Event: attr.EventVersion, attr.PID: 7, attr.Cause: "sleep", attr.EventDuration: 1.5}))
		require.Equal(f, 2, FromLogs(logs).Len())
		seed, err := new(plog.ProtoMarshaler).MarshalLogs(logs)
		require.NoError(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		logs, err := new(plog.ProtoUnmarshaler).UnmarshalLogs(data)
		if err != nil {
			return
		}
		b := FromLogs(logs)
		for _, e := range b.Events {
			_, err := proto.Marshal(e)
			require.NoError(t, err)
		}
		for _, p := range b.Pieces {
			require.LessOrEqual(t, p.Offset+uint64(len(p.Data)), min(p.Recording.Bytes, MaxRecordingBytes))
		}
	})
}

func FuzzParseTraceID(f *testing.F) {
	f.Add("4bf92f3577b34da6a3ce929d0e0e4736")
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := ParseTraceID(text); err == nil && id != (pcommon.TraceID{}) {
			again, err := ParseTraceID(id.String())
			require.NoError(t, err)
			require.Equal(t, id, again)
		}
	})
}
