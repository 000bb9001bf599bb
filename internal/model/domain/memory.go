package domain

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// memory keeps the heritage of recent spans, for the children and the linking
// spans of later batches. Those that were used least recently go first.
type memory struct {
	mu           sync.Mutex
	spans        *simplelru.LRU[Key, *heritage]
	bytes, limit int
}

func newMemory(limit int) *memory {
	m := &memory{limit: limit}
	// It fails only for a size that is not positive.
	m.spans, _ = simplelru.NewLRU(math.MaxInt, func(_ Key, h *heritage) { m.bytes -= h.size() })
	return m
}

func (m *memory) recall(key Key) *heritage {
	m.mu.Lock()
	defer m.mu.Unlock()
	if h, ok := m.spans.Get(key); ok {
		return h
	}
	return nothing
}

func (m *memory) keep(key Key, h *heritage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spans.Remove(key)
	m.spans.Add(key, h)
	for m.bytes += h.size(); m.bytes > m.limit; {
		m.spans.RemoveOldest()
	}
}
