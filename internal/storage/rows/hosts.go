package rows

import (
	"hash/maphash"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
)

// maxResources bounds the resources whose node is remembered.
const maxResources = 1 << 14

// Hosts remembers the node of each resource. Only full verdicts name the node, and a container's
// host.name is not the node's, so a filter by host would miss the resource's other spans.
// Its zero value is ready, and it is safe for concurrent use.
type Hosts struct {
	mu   sync.Mutex
	seed maphash.Seed
	// byResource has "" for a resource that was seen on several nodes.
	byResource *simplelru.LRU[uint64, string]
}

// Fill puts kernel.host on each resource whose spans have named one node, in this batch or an earlier one.
func (h *Hosts) Fill(traces ptrace.Traces) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byResource == nil {
		h.seed = maphash.MakeSeed()
		h.byResource, _ = simplelru.NewLRU[uint64, string](maxResources, nil) // a valid size
	}
	keys := make([]uint64, traces.ResourceSpans().Len())
	for i, resource := range traces.ResourceSpans().All() {
		for key, value := range resource.Resource().Attributes().All() {
			keys[i] += maphash.Comparable(h.seed, [2]string{key, value.AsString()})
		}
		h.learn(keys[i], resource)
	}
	for i, resource := range traces.ResourceSpans().All() {
		about := resource.Resource().Attributes()
		if host, _ := h.byResource.Get(keys[i]); host != "" && hostOf(about, "") == "" {
			about.PutStr(attr.Host, host)
		}
	}
}

func (h *Hosts) learn(key uint64, resource ptrace.ResourceSpans) {
	for _, scope := range resource.ScopeSpans().All() {
		for _, span := range scope.Spans().All() {
			host := judgedOn(span.Attributes())
			if host == "" {
				continue
			}
			if known, seen := h.byResource.Peek(key); !seen {
				h.byResource.Add(key, host)
			} else if known != host {
				h.byResource.Add(key, "")
			}
		}
	}
}

// judgedOn returns the kernel.host of a span with a verdict. On any other span, the attribute may be the application's own.
func judgedOn(attributes pcommon.Map) string {
	if _, judged := attributes.Get(attr.RootCause); !judged {
		return ""
	}
	return hostOf(attributes, "")
}
