package evidenceconnector

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
)

// streams sorts the records of each resource by their stream. Each stream gets a resource
// of its own, since that is where the Kafka exporter looks for a topic.
type streams struct {
	logs plog.Logs
	open map[streamKey]plog.LogRecordSlice
}

type streamKey struct {
	resource     pcommon.Resource
	host, stream string
}

func newStreams() *streams { return &streams{plog.NewLogs(), map[streamKey]plog.LogRecordSlice{}} }

func (s *streams) appendRecord(resource pcommon.Resource, host string, e *follow.Event) plog.LogRecord {
	stream := streamOf(e)
	records, ok := s.open[streamKey{resource, host, stream}]
	if !ok {
		out := s.logs.ResourceLogs().AppendEmpty()
		resource.CopyTo(out.Resource())
		out.Resource().Attributes().PutStr(attr.Stream, stream)
		if host != "" {
			out.Resource().Attributes().PutStr(attr.Host, host)
		}
		scope := out.ScopeLogs().AppendEmpty()
		scope.Scope().SetName(attr.EventScope)
		records = scope.LogRecords()
		s.open[streamKey{resource, host, stream}] = records
	}
	return records.AppendEmpty()
}

func streamOf(e *follow.Event) string {
	if e.Kind == "connection" || e.Kind == "transfer" {
		return cause.TCPStream
	}
	return e.Cause.State().Stream()
}
