//go:build soak

package chaos

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

var soak = flag.Duration("soak", time.Hour, "how long TestSoak runs")

// A round is some churn, and a rest in which the timeline forgets it.
const round = 30 * time.Second

func TestSoak(t *testing.T) {
	r := newRig(t, "500 processes", "200 threads", "300 connections", "5000 switches")
	r.start("")
	// The governor closes and opens links as the load changes, so they are counted apart.
	_, allLinks := filesAndLinks(r.collector)
	var resident, files, links []int
	var maps []contents
	for start := time.Now(); time.Since(start) < *soak; {
		next := time.After(round)
		r.churn()
		<-next
		open, attached := filesAndLinks(r.collector)
		resident, files, links = append(resident, status(r.collector, "RssAnon")>>10), append(files, open), append(links, attached)
		maps = append(maps, contentsOf(t, r.collector))
	}
	// The baseline is the second sixth of the run, when the caches are warm. The heap rises and falls with each GC, so
	// each figure is the median of its sixth.
	sixth := max(1, len(resident)/6)
	ends := func(series []int) (early, late int) {
		median := func(part []int) int { return slices.Sorted(slices.Values(part))[len(part)/2] }
		return median(series[sixth : 2*sixth]), median(series[len(series)-sixth:])
	}
	residentWas, residentIs := ends(resident)
	filesWere, filesAre := ends(files)
	was, is := maps[2*sixth-1], maps[len(maps)-1]
	t.Logf("%d rounds. Heap, MiB: %v\nthen %d MiB, %d descriptors, maps %+v\nnow %d MiB, %d descriptors, maps %+v", len(resident), resident, residentWas, filesWere, was, residentIs, filesAre, is)
	t.Logf("links: %d at the start, then %v", allLinks, links)
	assert.LessOrEqual(t, slices.Max(links), allLinks)
	assert.LessOrEqual(t, residentIs, residentWas+residentWas/10+4)
	assert.LessOrEqual(t, filesAre, filesWere+4)
	assert.LessOrEqual(t, is.bytes, was.bytes+1<<20)
	// The metrics' maps fill and are emptied in turn, so a leak shows in a map's fewest entries.
	fewest := func(name string, part []contents) int {
		return slices.MinFunc(part, func(a, b contents) int { return a.entries[name] - b.entries[name] }).entries[name]
	}
	for name := range is.entries {
		assert.LessOrEqual(t, fewest(name, maps[len(maps)-sixth:]), fewest(name, maps[sixth:2*sixth])+16, name)
	}
	r.finish()
}

// filesAndLinks counts the descriptors that are not BPF links, and those that are.
func filesAndLinks(p *harness.Process) (files, links int) {
	for _, file := range descriptors(p) {
		if text, _ := os.ReadFile(file); number(text, "link_id") != 0 {
			links++
		} else {
			files++
		}
	}
	return files, links
}

// contents is what a process's maps hold.
type contents struct {
	// entries counts the entries of the hash maps, which only our code empties. cached counts those of the LRU maps.
	// Both are keyed by the map's name.
	entries, cached map[string]int
	bytes           uint64
}

func contentsOf(t *testing.T, p *harness.Process) contents {
	c := contents{entries: map[string]int{}, cached: map[string]int{}}
	for _, o := range objectsOf(t, p) {
		if o.kind != "map" {
			continue
		}
		m, err := ebpf.NewMapFromID(ebpf.MapID(o.id))
		require.NoError(t, err)
		info, err := m.Info()
		require.NoError(t, err)
		bytes, _ := info.Memlock()
		c.bytes += bytes
		counts := map[ebpf.MapType]map[string]int{ebpf.Hash: c.entries, ebpf.PerCPUHash: c.entries, ebpf.LRUHash: c.cached, ebpf.LRUCPUHash: c.cached}[info.Type]
		for key, _ := m.NextKeyBytes(nil); counts != nil && key != nil && counts[info.Name] < int(info.MaxEntries); key, _ = m.NextKeyBytes(key) {
			counts[info.Name]++
		}
		require.NoError(t, m.Close())
	}
	return c
}
