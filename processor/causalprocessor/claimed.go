package causalprocessor

import (
	"context"
	"strings"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/sender"
	"github.com/underspan/underspan/internal/model/attr"
)

// claimedPrefix goes before each name of ours that an application has used.
const claimedPrefix = "claimed."

// vetted marks the context of the spans that it passes on as checked for forged attributes. A connector may bring
// them to a causal processor again, still with the application's connection, and their verdicts are then our own.
type vetted struct {
	consumer.Traces
	strict bool
}

type vettedKey struct{}

func (v vetted) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	if c := sender.Of(ctx); c.Address.IsValid() || c.Path != "" || v.strict { // any other sender is trusted anyway
		ctx = context.WithValue(ctx, vettedKey{}, true)
	}
	return v.Traces.ConsumeTraces(ctx, traces)
}

func isVetted(ctx context.Context) bool { return ctx.Value(vettedKey{}) != nil }

func isOurScope(name string) bool { return name == attr.Scope || name == attr.ProbeScope }

// Others' names may begin as ours do, like the kernel.name of a notebook or a GPU, so ours are listed.
var (
	// findings make a span look explained.
	findings = setOf(append(attr.Time[:],
		attr.Join, attr.Unexplained, attr.Missing, attr.RootCause, attr.Chain, attr.Wait, attr.Impact, attr.Baseline, attr.Excess,
		attr.TimedOut, attr.Queued, attr.Calls, attr.Confidence, attr.Resource, attr.Summary, attr.Stack, attr.StackTime, attr.Sample, attr.Brief, attr.PodWatch,
		attr.CulpritPID, attr.CulpritTID, attr.CulpritGoroutine, attr.CulpritName, attr.CulpritContainer, attr.CulpritTraceID,
		attr.CulpritPod, attr.CulpritNamespace, attr.CulpritContainerName,
		attr.Graph, attr.Depth, attr.EdgeWeight, attr.EdgeEvidence, attr.EdgeCritical, attr.Cause, attr.Probe,
	)...)
	// descriptions say nothing by themselves, and pass for ours only beside findings.
	descriptions = setOf(
		attr.Host, attr.PID, attr.TID, attr.Container, attr.Cgroup, attr.Goroutine, attr.AcceptQueue,
		attr.SyscallCount, attr.SyscallTop, attr.FaultCount, attr.ProbeIncomplete,
	)
)

func setOf(names ...string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// mayBeOurs is a quick test that spares most names the look-up in a map.
func mayBeOurs(key string) bool {
	return strings.HasPrefix(key, "causal.") || strings.HasPrefix(key, "kernel.")
}

func isFinding(key string) bool     { return mayBeOurs(key) && findings[key] }
func isDescription(key string) bool { return mayBeOurs(key) && descriptions[key] }

// renameClaimed renames the scopes and attributes of an application that would pass for ours, so that no later
// component takes them for a verdict.
func renameClaimed(resource ptrace.ResourceSpans) {
	for _, scope := range resource.ScopeSpans().All() {
		if name := scope.Scope().Name(); isOurScope(name) {
			scope.Scope().SetName(claimedPrefix + name)
		}
		for _, span := range scope.Spans().All() {
			if renameAttributes(span.Attributes(), isFinding) {
				renameAttributes(span.Attributes(), isDescription)
			}
		}
	}
}

// renameAttributes puts claimedPrefix before each name that isOurs accepts, and reports whether there was any.
func renameAttributes(attributes pcommon.Map, isOurs func(string) bool) bool {
	var moved map[string]pcommon.Value
	attributes.RemoveIf(func(key string, value pcommon.Value) bool {
		if !isOurs(key) {
			return false
		}
		if moved == nil {
			moved = map[string]pcommon.Value{}
		}
		moved[key] = pcommon.NewValueEmpty()
		value.MoveTo(moved[key])
		return true
	})
	for key, value := range moved {
		value.MoveTo(attributes.PutEmpty(claimedPrefix + key))
	}
	return moved != nil
}
