// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The block group: each request that a target submits, from queue to completion.
#include "state.h"

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, u64); // struct request *
	__type(value, struct block_record);
} requests SEC(".maps");

// A request passes through insert, issue, or both. Either may run on behalf of
// another task, from an interrupt or a shared queue; its first sight is the best.
static __always_inline void submit(struct request *rq)
{
	struct thread *t = thread_of(bpf_get_current_task_btf());
	u64 key = (u64)rq;

	if (!t || bpf_map_lookup_elem(&requests, &key))
		return;

	struct gendisk *disk = request_disk(rq);
	struct block_record r = {
		.h = header_of(t, RECORD_BLOCK, bpf_ktime_get_ns()),
		.bytes = rq->__data_len,
	};

	r.h.detail = rq->cmd_flags;
	bpf_core_read_str(r.device, sizeof(r.device), &disk->disk_name);
	bpf_map_update_elem(&requests, &key, &r, BPF_ANY);
}

SEC("tp_btf/block_rq_insert")
int BPF_PROG(on_block_insert, struct request *rq)
{
	submit(rq);
	return 0;
}

SEC("tp_btf/block_rq_issue")
int BPF_PROG(on_block_issue, struct request *rq)
{
	submit(rq);
	return 0;
}

// The kernel reuses requests, so a tag must not outlive its own.
static __always_inline void forget(struct request *rq)
{
	u64 key = (u64)rq;

	bpf_map_delete_elem(&requests, &key);
}

SEC("tp_btf/block_rq_merge")
int BPF_PROG(on_block_merge, struct request *rq)
{
	forget(rq);
	return 0;
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_block_done, struct request *rq)
{
	u64 key = (u64)rq;
	struct block_record *r = bpf_map_lookup_elem(&requests, &key);

	if (!r)
		return 0;

	u64 now = bpf_ktime_get_ns();

	r->h.duration = elapsed(r->h.time, now);
	r->h.time = now;
	emit(&r->h, sizeof(*r));
	forget(rq);
	return 0;
}
