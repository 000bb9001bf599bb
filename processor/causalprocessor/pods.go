package causalprocessor

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/causal/judge"
	"github.com/underspan/underspan/internal/host/kube"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
)

// namePods adds to the written spans what the receiver knows of the node's pods. node is nil if it does not follow them.
func (e *explainer) namePods(node *kube.Node, from *join.Sender) {
	if node == nil {
		return
	}
	// To the timeline, a pod that is no target looks like another host.
	isLocal := !from.Relayed && node.HasAddress(from.Address.Addr())
	for _, i := range e.batch.Examined() {
		span := e.spans[i]
		m, to, form := &e.batch.Matches[i], span.Attributes(), e.choices[i].form
		if m.Reason == cause.Remote && isLocal {
			m.Reason = cause.NotWatched
			if form != untouched {
				to.PutStr(attr.Unexplained, string(m.Reason))
			}
		}
		if !node.IsCurrent() && (form >= bare || form != untouched && m.Method == join.None) {
			to.PutStr(attr.PodWatch, "down")
		}
		if form < bare {
			continue
		}
		pid, location := putLocation(node, span)
		summary := textOf(to, attr.Summary)
		if location.Pod == "" || summary == "" {
			continue
		}
		own := node.LocationOf(uint32(m.Process.PID), m.Process.Container, span.StartTimestamp().AsTime(), span.EndTimestamp().AsTime())
		if own.Pod != location.Pod || own.Namespace != location.Namespace {
			to.PutStr(attr.Summary, judge.InPod(summary, pid, location.Namespace+"/"+location.Pod))
		}
	}
	if e.kernel.begun {
		for _, span := range e.kernel.spans.All() {
			putLocation(node, span)
		}
	}
}

// putLocation writes the pod and container of a span's culprit, whether or not the culprit is a target.
func putLocation(node *kube.Node, span ptrace.Span) (pid uint32, location kube.Location) {
	to := span.Attributes()
	culprit, ok := to.Get(attr.CulpritPID)
	if !ok {
		return 0, location
	}
	pid = uint32(culprit.Int())
	location = node.LocationOf(pid, textOf(to, attr.CulpritContainer), span.StartTimestamp().AsTime(), span.EndTimestamp().AsTime())
	for _, each := range [...][2]string{
		{attr.CulpritContainer, location.Container}, {attr.CulpritContainerName, location.ContainerName},
		{attr.CulpritPod, location.Pod}, {attr.CulpritNamespace, location.Namespace},
	} {
		if each[1] != "" {
			to.PutStr(each[0], each[1])
		}
	}
	return pid, location
}

func textOf(attributes pcommon.Map, key string) string {
	if value, ok := attributes.Get(key); ok {
		return value.Str()
	}
	return ""
}
