// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The memory group: the time that a target spends in reclaim and compaction.
#include "wait.h"

// The highest page of a file that a target's reclaim has dropped from the page cache, and when.
struct eviction {
	u64 highest, at;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, u64); // struct address_space *
	__type(value, struct eviction);
} evictions SEC(".maps");

#define EVICTIONS_COUNT_FOR (5 * SECOND)

enum reclaim_type { RECLAIM_DIRECT, RECLAIM_CGROUP, RECLAIM_COMPACTION };

static __always_inline int begin_reclaim(void)
{
	struct thread *t = running_thread(current_task());

	if (t && !t->reclaim_since)
		t->reclaim_since = bpf_ktime_get_ns();
	if (t && counting)
		t->tally.reclaim_since = bpf_ktime_get_ns();
	return 0;
}

// The metric covers the whole stall, on the CPU and off it.
static __always_inline void count_reclaim(struct thread *t, u32 type, u64 pages)
{
	if (t->tally.reclaim_since > attached[MEMORY])
		count(t->tally.owner, RECLAIM, type,
		      elapsed(t->tally.reclaim_since, bpf_ktime_get_ns()), NULL);
	if (pages)
		count(t->tally.owner, RECLAIMED, 0, pages, NULL);
	t->tally.reclaim_since = 0;
}

static __always_inline int end_reclaim(u32 type, u64 pages)
{
	struct thread *t = running_thread(current_task());

	if (t && counting)
		count_reclaim(t, type, pages);
	if (!t || !t->reclaim_since)
		return 0;
	set_busy(t);
	t->reclaim_ns += elapsed(t->reclaim_since, bpf_ktime_get_ns());
	t->reclaim_since = 0;
	clear_busy(t);
	return 0;
}

SEC("tp_btf/mm_vmscan_direct_reclaim_begin")
int PROBE(MEMORY, on_reclaim)
{
	return begin_reclaim();
}

SEC("tp_btf/mm_vmscan_direct_reclaim_end")
int PROBE(MEMORY, on_reclaim_done, u64 pages)
{
	return end_reclaim(RECLAIM_DIRECT, pages);
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_begin")
int PROBE(MEMORY, on_cgroup_reclaim)
{
	return begin_reclaim();
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_end")
int PROBE(MEMORY, on_cgroup_reclaim_done, u64 pages)
{
	return end_reclaim(RECLAIM_CGROUP, pages);
}

SEC("tp_btf/mm_compaction_begin")
int PROBE(MEMORY, on_compaction)
{
	return begin_reclaim();
}

SEC("tp_btf/mm_compaction_end")
int PROBE(MEMORY, on_compaction_done)
{
	return end_reclaim(RECLAIM_COMPACTION, 0);
}

SEC("tp_btf/mm_filemap_delete_from_page_cache")
int PROBE(MEMORY, on_eviction, struct folio *folio)
{
	struct thread *t = thread_of(current_task());

	if (!t || !t->reclaim_since)
		return 0;

	u64 key = (u64)OF_FOLIO(folio, mapping);
	struct eviction this = {OF_FOLIO(folio, index), t->reclaim_since};
	struct eviction *known = bpf_map_lookup_elem(&evictions, &key);

	if (!known) {
		bpf_map_update_elem(&evictions, &key, &this, BPF_ANY);
		return 0;
	}
	if (known->highest < this.highest || elapsed(known->at, this.at) > EVICTIONS_COUNT_FOR)
		known->highest = this.highest;
	known->at = this.at;
	return 0;
}

// Detects a refault: a page that is read back soon after its eviction. A sequential read in a full
// cache also evicts, but only pages behind itself, so a page above the highest evicted is no
// refault.
SEC("tp_btf/mm_filemap_add_to_page_cache")
int PROBE(MEMORY, on_caching, struct folio *folio)
{
	struct thread *t = thread_of(current_task());

	if (!t)
		return 0;

	u64 key = (u64)OF_FOLIO(folio, mapping);
	struct eviction *e = bpf_map_lookup_elem(&evictions, &key);

	t->refaulted = 0;
	if (!e || OF_FOLIO(folio, index) > e->highest)
		return 0;

	u64 now = bpf_ktime_get_ns();

	if (elapsed(e->at, now) < EVICTIONS_COUNT_FOR)
		t->refaulted = now;
	return 0;
}
