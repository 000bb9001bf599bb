package domain

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// contextCache keeps the contexts of recent spans, for their children and the spans that link to
// them in later batches. It evicts the least recently used to stay within limit bytes.
type contextCache struct {
	mu           sync.Mutex
	spans        *simplelru.LRU[Key, *spanContext]
	bytes, limit int
}

func newContextCache(limit int) *contextCache {
	m := &contextCache{limit: limit}
	// NewLRU fails only for a size that is not positive.
	m.spans, _ = simplelru.NewLRU(math.MaxInt, func(_ Key, h *spanContext) { m.bytes -= h.size() })
	return m
}

func (m *contextCache) get(key Key) *spanContext {
	m.mu.Lock()
	defer m.mu.Unlock()
	if h, ok := m.spans.Get(key); ok {
		return h
	}
	return emptyContext
}

func (m *contextCache) put(key Key, h *spanContext) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spans.Remove(key)
	m.spans.Add(key, h)
	for m.bytes += h.size(); m.bytes > m.limit; {
		m.spans.RemoveOldest()
	}
}
