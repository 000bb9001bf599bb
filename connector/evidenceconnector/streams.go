package evidenceconnector

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/follow"
)

// streams sorts the records of one resource by their stream. Each stream gets a resource
// of its own, since that is where the Kafka exporter looks for a topic.
type streams struct {
	logs     plog.Logs
	resource pcommon.Resource
	open     map[[2]string]plog.LogRecordSlice
}

func newStreams(logs plog.Logs, resource pcommon.Resource) *streams {
	return &streams{logs, resource, map[[2]string]plog.LogRecordSlice{}}
}

func (s *streams) appendRecord(host string, e *follow.Event) plog.LogRecord {
	stream := streamOf(e)
	records, ok := s.open[[2]string{host, stream}]
	if !ok {
		out := s.logs.ResourceLogs().AppendEmpty()
		s.resource.CopyTo(out.Resource())
		if out.Resource().Attributes().PutStr(attr.Stream, stream); host != "" {
			out.Resource().Attributes().PutStr(attr.Host, host)
		}
		scope := out.ScopeLogs().AppendEmpty()
		scope.Scope().SetName(attr.EventScope)
		records = scope.LogRecords()
		s.open[[2]string{host, stream}] = records
	}
	return records.AppendEmpty()
}

func streamOf(e *follow.Event) string {
	switch state := e.Cause.State(); {
	case state == cause.Network || e.Kind == "connection" || e.Kind == "transfer":
		return "kernel.tcp"
	case state == cause.Memory:
		return "kernel.fault"
	case state == cause.User || state == cause.RunQueue || state == cause.Throttled || state == cause.Runtime:
		return "kernel.sched"
	}
	return "kernel.syscall"
}
