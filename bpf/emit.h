// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Writes records into the ring buffers.
#pragma once

#include "state.h"

static __always_inline struct header header_of(struct thread *t, u8 type, u64 now)
{
	return (struct header){
		.type = type,
		.cpu = bpf_get_smp_processor_id(),
		.pid = t->run.h.pid,
		.tid = t->run.h.tid,
		.time = now,
	};
}

static __always_inline void count_loss(void)
{
	struct cpu *cpu = this_cpu();

	if (cpu)
		__sync_fetch_and_add(&cpu->lost, 1);
}

// Writes a record, and does not wake the reader: that drains on a timer, since waking it would cost
// more than the record.
static __always_inline bool emit(struct header *h, u64 size)
{
	h->size = size;
	if (no_timeline)
		return true;

	void *ring = this_ring();

	if (ring && !bpf_ringbuf_output(ring, h, size, BPF_RB_NO_WAKEUP))
		return true;
	count_loss();
	return false;
}

static __always_inline void *reserve(u64 size)
{
	if (no_timeline)
		return NULL;

	void *ring = this_ring();
	void *record = ring ? bpf_ringbuf_reserve(ring, size, 0) : NULL;

	if (!record)
		count_loss();
	return record;
}

static __always_inline struct stall_record *begin_stall(struct thread *t, u8 stall, u64 from,
							u64 now, u64 amount)
{
	struct stall_record *r = reserve(sizeof(*r));

	if (!r)
		return NULL;
	__builtin_memset(r, 0, sizeof(*r));
	r->h = header_of(t, RECORD_STALL, now);
	r->h.size = sizeof(*r);
	r->h.detail = stall;
	r->h.duration = elapsed(from, now);
	r->amount = amount;
	return r;
}
