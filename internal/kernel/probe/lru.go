package probe

import "github.com/cilium/ebpf"

const (
	// lruBatch is how many free entries of an LRU map each CPU takes at once (LOCAL_FREE_TARGET).
	lruBatch = 128
	// minLRUEntries is the room that a map has left when every CPU holds a batch.
	minLRUEntries = 1024
	// A map of larger values would take tens of megabytes. The probes make such an entry again when they miss it.
	maxLRUValueBytes = 256
)

// fitLRUMaps enlarges the LRU maps that are too small for a node's CPUs. Once the CPUs hold all free
// entries, each insertion takes the map's own lock, and evicts live entries from a map that is nearly empty.
func fitLRUMaps(maps map[string]*ebpf.MapSpec, cpus int) {
	for _, m := range maps {
		if m.Type == ebpf.LRUHash && m.ValueSize <= maxLRUValueBytes {
			m.MaxEntries = max(m.MaxEntries, uint32(cpus*lruBatch+minLRUEntries))
		}
	}
}
