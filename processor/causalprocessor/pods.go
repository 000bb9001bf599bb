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
	for i, span := range e.spans {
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
		pid, home := putHome(node, span)
		summary := textOf(to, attr.Summary)
		if home.Pod == "" || summary == "" {
			continue
		}
		own := node.HomeOf(uint32(m.Process.PID), m.Process.Container, span.StartTimestamp().AsTime(), span.EndTimestamp().AsTime())
		if own.Pod != home.Pod || own.Namespace != home.Namespace {
			to.PutStr(attr.Summary, judge.InPod(summary, pid, home.Namespace+"/"+home.Pod))
		}
	}
	if e.kernel.begun {
		for _, span := range e.kernel.spans.All() {
			putHome(node, span)
		}
	}
}

// putHome writes the pod and container of a span's culprit, whether or not the culprit is a target.
func putHome(node *kube.Node, span ptrace.Span) (pid uint32, home kube.Home) {
	to := span.Attributes()
	culprit, ok := to.Get(attr.CulpritPID)
	if !ok {
		return 0, home
	}
	pid = uint32(culprit.Int())
	home = node.HomeOf(pid, textOf(to, attr.CulpritContainer), span.StartTimestamp().AsTime(), span.EndTimestamp().AsTime())
	for _, each := range [...][2]string{
		{attr.CulpritContainer, home.Container}, {attr.CulpritContainerName, home.ContainerName},
		{attr.CulpritPod, home.Pod}, {attr.CulpritNamespace, home.Namespace},
	} {
		if each[1] != "" {
			to.PutStr(each[0], each[1])
		}
	}
	return pid, home
}

func textOf(attributes pcommon.Map, key string) string {
	if value, ok := attributes.Get(key); ok {
		return value.Str()
	}
	return ""
}
