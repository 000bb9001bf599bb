// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The block group: each request that a target submits, from queue to completion,
// and whose requests a device served while a target waited for it.
#include "disk.h"
#include "identity.h"
#include "meter.h"
#include "metrics/cells.h"

// The task that first wrote to each dirty file. The flusher thread that submits the writes only
// carries that task's bytes.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, u64); // struct inode *
	__type(value, struct party);
} dirtiers SEC(".maps");

struct pending {
	struct block_record r;
	u64 issued;
	u64 owner;    // the owner of the request's metrics, or 0
	u64 recorded; // set if the request belongs in the timeline
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, u64); // struct request *
	__type(value, struct pending);
} requests SEC(".maps");

SEC("tp_btf/writeback_dirty_inode_enqueue")
int PROBE(BLOCK, on_dirty, struct inode *inode)
{
	struct task_struct *task = current_task();
	u64 key = (u64)inode;
	struct party party;

	if (FIELD(task, flags) & PF_KTHREAD)
		return 0;

	struct thread *t = thread_of(task);
	u64 device = (u64)BPF_CORE_READ(inode, i_sb, s_bdev, bd_disk);

	// A read dirties an inode too, by its access time, so require a writer.
	if (t && device && BPF_CORE_READ(inode, i_writecount.counter) > 0)
		t->dirtied_disk = device;
	identify(&party, task);
	bpf_map_update_elem(&dirtiers, &key, &party, BPF_ANY);
	return 0;
}

static __always_inline bool find_owner(struct block_record *r, struct request *rq,
				       struct task_struct *task)
{
	r->h.flags = BLOCK_OWNED;
	if (!(FIELD(task, flags) & PF_KTHREAD)) {
		identify(&r->owner, task);
		return true;
	}

	u64 inode = (u64)BPF_CORE_READ(rq, bio, bi_io_vec, bv_page, mapping, host);
	struct party *dirtier = bpf_map_lookup_elem(&dirtiers, &inode);

	if (!dirtier || r->h.detail != REQ_OP_WRITE)
		return false;
	r->h.flags |= BLOCK_CARRIED;
	r->owner = *dirtier;
	return true;
}

// A request passes through insert, issue, or both. Either may run on top of another task, from an
// interrupt or a shared queue, so the task at the first of the two is the best guess.
static __always_inline void submit(struct request *rq, bool issued)
{
	struct task_struct *task = current_task();
	struct thread *t = thread_of(task);
	struct gendisk *disk = request_disk(rq);
	u64 key = (u64)rq, device = (u64)disk;
	bool recorded = !no_timeline && (t || bpf_map_lookup_elem(&disks, &device));

	if (!recorded && !counting)
		return;

	struct pending *known = bpf_map_lookup_elem(&requests, &key);

	if (known && known->r.h.time > attached[BLOCK]) {
		if (counting && issued)
			known->issued = bpf_ktime_get_ns();
		return;
	}

	struct pending p = {.r = {.h = {.type = RECORD_BLOCK,
					.detail = rq->cmd_flags,
					.cpu = bpf_get_smp_processor_id(),
					.time = bpf_ktime_get_ns()},
				  .bytes = rq->__data_len}};

	if (t) {
		p.r.h.pid = t->run.h.pid;
		p.r.h.tid = t->run.h.tid;
		t->disk = device;
		t->disk_used = p.r.h.time;
	} else if (recorded) {
		recorded = find_owner(&p.r, rq, task);
	}
	if (counting && (t || watch_node))
		p.owner = t ? t->tally.owner : OWNER_NODE;
	if (!recorded && !p.owner)
		return;
	p.recorded = recorded;
	p.issued = p.r.h.time;
	bpf_core_read_str(p.r.device, sizeof(p.r.device), &disk->disk_name);
	bpf_map_update_elem(&requests, &key, &p, BPF_ANY);
}

SEC("tp_btf/block_rq_insert")
int PROBE(BLOCK, on_block_insert, struct request *rq)
{
	submit(rq, false);
	return 0;
}

SEC("tp_btf/block_rq_issue")
int PROBE(BLOCK, on_block_issue, struct request *rq)
{
	submit(rq, true);
	return 0;
}

// The kernel reuses the memory of requests, so an entry must not outlive its request.
static __always_inline void forget(struct request *rq)
{
	u64 key = (u64)rq;

	bpf_map_delete_elem(&requests, &key);
}

SEC("tp_btf/block_rq_merge")
int PROBE(BLOCK, on_block_merge, struct request *rq)
{
	forget(rq);
	return 0;
}

static __always_inline void count_request(struct pending *p, u64 queue, u64 now)
{
	u64 label = queue << 8 | p->r.h.detail;
	struct caption *name = (void *)p->r.device;

	count(p->owner, BLOCK_QUEUE, label, elapsed(p->r.h.time, p->issued), name);
	count(p->owner, BLOCK_SERVICE, label, elapsed(p->issued, now), name);
}

SEC("tp_btf/block_rq_complete")
int PROBE(BLOCK, on_block_done, struct request *rq)
{
	u64 key = (u64)rq;
	struct pending *p = bpf_map_lookup_elem(&requests, &key);

	if (!p || p->r.h.time < attached[BLOCK])
		return 0;

	u64 now = bpf_ktime_get_ns(), device = (u64)request_disk(rq);
	struct disk *disk = bpf_map_lookup_elem(&disks, &device);
	struct block_record *r = &p->r;

	if (counting && p->owner)
		count_request(p, (u64)BPF_CORE_READ(rq, q), now);
	r->h.duration = elapsed(r->h.time, now);
	r->h.time = now;
	if (p->recorded && !(r->h.flags & BLOCK_OWNED))
		emit(&r->h, __builtin_offsetof(struct block_record, owner));
	else if (p->recorded && disk && disk->waiters > 0)
		emit(&r->h, sizeof(*r));
	forget(rq);
	return 0;
}
