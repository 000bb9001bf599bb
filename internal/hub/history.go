package hub

import "github.com/underspan/underspan/internal/model/cause"

// HistoryKeeper is a causal processor, as the keeper of timelines. Its methods are safe for concurrent use.
type HistoryKeeper interface {
	// Histories returns the history of each running source. It walks their processes, so it is not for a hot path.
	Histories() []cause.History
	// MemoryLimit is the processor's memory.limit_mib or the default that it chose, in bytes.
	MemoryLimit() int
}

// History returns the worst of the collector's histories. ok is false if no source is running.
func (h *Hub) History() (worst cause.History, ok bool) {
	for _, keeper := range h.HistoryKeepers.All() {
		for _, history := range keeper.Histories() {
			if ok {
				history = history.Worst(worst)
			}
			worst, ok = history, true
		}
	}
	return worst, ok
}

// MemoryLimit sums the memory limits of the collector's causal processors, in bytes.
func (h *Hub) MemoryLimit() (bytes int) {
	for _, keeper := range h.HistoryKeepers.All() {
		bytes += keeper.MemoryLimit()
	}
	return bytes
}
