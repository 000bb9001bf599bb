package neo4j

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/internal/storage/rows"
)

type label string

// A node with one of the first three labels is one row. The other nodes are shared by many rows.
const (
	spanLabel     label = "Span"
	causeLabel    label = "Cause"
	eventLabel    label = "KernelEvent"
	businessLabel label = "BusinessEvent"
	processLabel  label = "Process"
	resourceLabel label = "Resource"
)

var (
	rowLabels    = []label{eventLabel, causeLabel, spanLabel}
	sharedLabels = []label{businessLabel, processLabel, resourceLabel}
)

// timeProperty names the property by which a node with this label expires.
func (l label) timeProperty() string {
	if slices.Contains(rowLabels, l) {
		return "start"
	}
	return "last_seen"
}

type properties = map[string]any

type node struct {
	label      label
	key        string
	properties properties
}

type link struct {
	from       node
	kind       string
	to         node
	properties properties
}

// entry is a row as the graph has it: one node, and the links that are made with it.
type entry struct {
	node
	start int64
	links []link
}

// entries converts a batch's rows, and drops duplicates.
func entries(b *rows.Batch) []*entry {
	list := make([]*entry, 0, b.Len())
	for _, s := range b.Spans {
		list = append(list, spanEntry(s))
	}
	for _, e := range b.Edges {
		list = append(list, causeEntry(e))
	}
	for _, e := range b.Events {
		list = append(list, eventEntry(e))
	}
	seen := make(map[identity]bool, len(list))
	return slices.DeleteFunc(list, func(e *entry) bool {
		again := seen[e.identity()]
		seen[e.identity()] = true
		return again
	})
}

type identity struct {
	label label
	key   string
}

func (n node) identity() identity { return identity{n.label, n.key} }

type timedRow interface {
	rows.Row
	GetTraceId() string
	GetDurationNano() int64
	GetService() string
	GetHost() string
	GetTask() *pb.Task
}

// newEntry adds the properties that every row has to p, and drops those that are empty.
func newEntry(l label, key string, r timedRow, p properties) *entry {
	p["key"], p["trace_id"], p["service"], p["host"] = key, r.GetTraceId(), r.GetService(), r.GetHost()
	p["start"], p["duration_ms"] = instant(r.GetStartTimeUnixNano()), float64(r.GetDurationNano())/1e6
	p["pid"], p["tid"], p["thread"] = positive(r.GetTask().GetPid()), positive(r.GetTask().GetTid()), r.GetTask().GetName()
	maps.DeleteFunc(p, func(_ string, value any) bool { return value == nil || value == "" })
	return &entry{node: node{l, key, p}, start: r.GetStartTimeUnixNano()}
}

func spanEntry(s *pb.Span) *entry {
	v, business, attributes := s.GetVerdict(), s.GetBusiness(), s.GetAttributes().GetFields()
	p := properties{
		"span_id": s.SpanId, "name": s.Name, "kind": s.Kind, "entry": s.Entry, "failed": s.Failed,
		"root_cause": v.GetRootCause(), "impact_ms": positive(v.GetImpactMs()), "summary": v.GetSummary(),
		"description": business.GetDescription(), "missed_by_ms": positive(attributes[domain.AttrMissBy].GetNumberValue()),
	}
	if v != nil {
		p["chain"], p["confidence"] = append([]string{}, v.Chain...), v.Confidence
	}
	e := newEntry(spanLabel, s.TraceId+"/"+s.SpanId, s, p)
	e.blame(s.Host, v.GetCulprit(), v.GetResource(), v.GetImpactMs())
	e.linkToParent("CHILD_OF", spanLabel, s.TraceId, s.ParentSpanId, nil)

	id := business.GetId()
	if id == "" && business != nil && !business.Inherited {
		id = e.key
	}
	if id != "" {
		event := businessNode(business.Event, id)
		e.link(e.node, "PART_OF", event, properties{"inherited": business.Inherited})
		trigger, triggerID := attributes[domain.AttrTriggerEvent].GetStringValue(), attributes[domain.AttrTriggerID].GetStringValue()
		if trigger != "" && triggerID != "" {
			e.link(businessNode(trigger, triggerID), "TRIGGERED", event, nil)
		}
	}
	return e
}

func causeEntry(c *pb.Edge) *entry {
	attributes := c.GetAttributes().GetFields()
	e := newEntry(causeLabel, c.TraceId+"/"+c.Id, c, properties{
		"span_id": c.Id, "name": c.Name, "cause": c.Cause, "depth": c.Depth, "syscall": attributes[attr.Syscall].GetStringValue(),
	})
	e.ranIn(c.Host, c.Task)
	e.blame(c.Host, c.Culprit, c.Resource, c.WeightMs)
	parent := causeLabel
	if c.Depth == 0 {
		parent = spanLabel
	}
	e.linkToParent("DELAYED", parent, c.TraceId, c.ParentId, properties{"weight_ms": c.WeightMs, "evidence": c.Evidence, "critical": c.Critical})
	return e
}

// eventEntry derives the node's key from the event's content, since an event has no id.
func eventEntry(k *pb.Event) *entry {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d", []string{k.TraceId, k.SpanId, k.Host, k.Kind, k.Cause, k.Resource, k.Detail},
		[]uint32{k.Depth, k.Task.GetPid(), k.Task.GetTid(), k.Culprit.GetTid(), k.Bytes}))
	p := properties{
		"span_id": k.SpanId, "kind": k.Kind, "cause": k.Cause, "depth": k.Depth,
		"syscall": k.Syscall, "detail": k.Detail, "bytes": positive(k.Bytes),
	}
	if k.Cpu != nil {
		p["cpu"] = *k.Cpu
	}
	if k.Fd != nil {
		p["fd"] = *k.Fd
	}
	e := newEntry(eventLabel, fmt.Sprintf("%d/%d/%s", k.StartTimeUnixNano, k.DurationNano, hex.EncodeToString(sum[:8])), k, p)
	e.ranIn(k.Host, k.Task)
	e.blame(k.Host, k.Culprit, k.Resource, k.WeightMs)
	e.linkToParent("EVIDENCE_FOR", spanLabel, k.TraceId, k.SpanId, properties{"weight_ms": k.WeightMs, "critical": k.Critical})
	return e
}

func (e *entry) link(from node, kind string, to node, p properties) {
	e.links = append(e.links, link{from, kind, to, p})
}

// linkToParent links an entry to its parent, which is a placeholder until the parent's row arrives.
func (e *entry) linkToParent(kind string, l label, trace, id string, p properties) {
	parent := node{l, trace + "/" + id, properties{"trace_id": trace, "span_id": id, "placeholder": true}}
	if trace != "" && id != "" && parent.identity() != e.identity() {
		e.link(e.node, kind, parent, p)
	}
}

func (e *entry) ranIn(host string, task *pb.Task) {
	if task.GetName() != "" {
		e.link(e.node, "RAN_IN", processNode(host, task.Name), nil)
	}
}

func (e *entry) blame(host string, culprit *pb.Task, resource string, weight float64) {
	for key, value := range (properties{
		"culprit": culprit.GetName(), "culprit_pid": positive(culprit.GetPid()), "culprit_container": culprit.GetContainer(),
		"culprit_trace_id": culprit.GetTraceId(), "resource": resource,
	}) {
		if value != nil && value != "" {
			e.properties[key] = value
		}
	}
	if culprit.GetName() != "" {
		e.link(processNode(host, culprit.Name), "CULPRIT_OF", e.node, properties{"weight_ms": weight})
	}
	if resource != "" {
		e.link(resourceNode(host, resource), "RESOURCE_OF", e.node, properties{"weight_ms": weight})
	}
}

func positive[N uint32 | float64](n N) any {
	if n > 0 {
		return n
	}
	return nil
}

// utc is named "Offset" so that the driver sends a numeric offset, as Cypher's datetime() has, and
// not a zone's name.
var utc = time.FixedZone("Offset", 0)

func instant(unixNano int64) time.Time { return time.Unix(0, unixNano).In(utc) }
