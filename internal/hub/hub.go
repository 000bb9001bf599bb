// Package hub connects the components of one running collector, where a pipeline cannot: against the
// flow of the data, between pipelines, and from an extension to a receiver.
//
// A Hub lives in a component's factory, because every distribution has the factories of the components
// that it runs, whatever its manifest and its configuration list. Each of our factories that needs the
// hub embeds an Owner. At Start, a component asks the Collector's host for those factories in a fixed
// order, and joins the hub of the first that the distribution has.
package hub

import (
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/causal/probed"
	"github.com/underspan/underspan/internal/host/kube"
	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/internal/kernel/liveprobe"
	"github.com/underspan/underspan/internal/kernel/sampler"
	"github.com/underspan/underspan/internal/model/record"
)

// Hub is all that the components of one collector share. Every field is safe for concurrent use.
type Hub struct {
	// Receivers are the ebpf receivers that have probes, by the id of their timeline's source.
	// The causal processor calls them.
	Receivers Registry[Receiver]
	// Controllers and LiveProbes belong to the ebpf receivers that have probes and 'control.enabled',
	// by component id. The API calls them.
	Controllers Registry[control.Controller]
	LiveProbes  Registry[*liveprobe.Manager]
	// ProbedCalls carries the calls that live probes have timed to the causal processor.
	ProbedCalls probed.Buffer

	// Deadlines are the domain processors. The causal processor comes before them, and asks them
	// whether a span is late: a late span needs its verdict, however usual its duration is.
	Deadlines Registry[DeadlineChecker]
	// Recorders are the flight recorders. The causal processor tells them its verdicts.
	Recorders Registry[VerdictListener]
	// HistoryKeepers are the causal processors. The API and their own metrics ask them how far back they reach.
	HistoryKeepers Registry[HistoryKeeper]
	// Evidence carries kernel events from the causal processor to the evidence connectors.
	Evidence EvidenceBuffers

	// ExportBudget is the CPU time that the evidence connectors and the exporters to databases have in all.
	ExportBudget *cpubudget.Budget
	// LosslessEventExporters counts the running exporters of kernel events that are configured to
	// lose none. While there is one, the evidence connectors shed no events either.
	LosslessEventExporters atomic.Int32

	*Retained
}

// exportShare is the size of ExportBudget, as a part of the collector's CPUs.
const exportShare = 0.1

// New returns a hub that belongs to no collector. A component gets its hub from Owner.Join.
func New() *Hub {
	return &Hub{ExportBudget: cpubudget.NewBudget(exportShare, time.Now, cpubudget.Cores), Retained: newRetained()}
}

// Receiver is what the causal processor asks of the ebpf receiver that made a timeline. Its methods
// are safe for concurrent use, also after the receiver has stopped.
type Receiver interface {
	// Flush asks for a chunk now, and does not wait for it.
	Flush()
	// Charge counts the CPU time of explaining spans against the receiver's overhead budget.
	Charge(time.Duration)
	// WantShortSpans says that short spans are explained too, so that their records are shed only over the whole budget.
	WantShortSpans()
	// MarkTraced says that a process sends spans, so that its records are not thinned.
	MarkTraced(pid record.PID, started record.Time)
	// NameService says which service a process is, for the receiver's metrics.
	NameService(pid record.PID, started record.Time, service string)
	// Sampler is nil if the receiver takes no stacks.
	Sampler() *sampler.Sampler
	// Pods is nil if the receiver does not follow a Kubernetes node's pods.
	Pods() *kube.Node
}

// ReceiverFactory is the factory of the ebpf receiver, as a program that embeds a collector sees it.
type ReceiverFactory interface {
	// ExpectProgram names an executable that is about to be run, for probe.Probes.Prepare. It must be
	// called before the factory creates a receiver.
	ExpectProgram(path string)
}

// DeadlineChecker must be safe for concurrent use.
type DeadlineChecker interface {
	// IsLate reports whether a span ran past its deadline, or past the close of its window.
	IsLate(resource pcommon.Resource, span ptrace.Span) bool
}

// IsLate reports whether any of the Deadlines finds a span late.
func (h *Hub) IsLate(resource pcommon.Resource, span ptrace.Span) bool {
	for _, checker := range h.Deadlines.All() {
		if checker.IsLate(resource, span) {
			return true
		}
	}
	return false
}

// Verdict is what a flight recorder's rules can ask of a span that ran on this node.
type Verdict struct {
	PID                    uint32
	TraceID, Service, Span string
	RootCause              string
	Start                  time.Time
	Duration               time.Duration
	Failed                 bool
}

// VerdictListener must be safe for concurrent use, and must not block.
type VerdictListener interface{ OnVerdict(Verdict) }
