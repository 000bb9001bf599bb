// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What each group of probes costs, and the alarm that wakes user space when that grows.
#pragma once

#include "state.h"

#define TIME_EVERY 31			   // a prime, so as not to fall in step with a loop
#define MAX_PROGRAM_RUN (50 * MICROSECOND) // a longer run of a program was interrupted

// User space sleeps for long between drains. It is woken early, at most once between two drains,
// when a group has had more runs on one CPU than expected, or when its ring buffer begins to fill.
volatile u32 expected_runs[GROUPS];
volatile u64 drains, quiet_until; // no alarm is raised until drains reaches quiet_until

static const struct question about_load = {.about = ABOUT_LOAD};

static __always_inline u64 start_meter(u32 group)
{
	struct cpu *cpu = this_cpu();

	if (!cpu || (u32)++cpu->meters[group].runs % TIME_EVERY)
		return 0;
	return bpf_ktime_get_ns();
}

static __always_inline void stop_meter(u32 group, u64 started)
{
	struct cpu *cpu = started ? this_cpu() : NULL;
	u64 ns = cpu ? elapsed(started, bpf_ktime_get_ns()) : 0;

	if (!cpu)
		return;

	struct meter *m = &cpu->meters[group];
	u64 drain = drains;

	if (ns < MAX_PROGRAM_RUN) {
		m->timed++;
		m->ns += ns;
	}
	if (m->drain != (u32)drain) {
		m->drain = drain;
		m->runs_at_drain = m->runs;
	}

	void *ring = this_ring();

	if (quiet_until > drain || !ring ||
	    ((u32)m->runs - m->runs_at_drain < expected_runs[group] &&
	     bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) < ring_bytes / 8))
		return;
	quiet_until = drain + 1;
	bpf_ringbuf_output(&questions, (void *)&about_load, sizeof(about_load),
			   BPF_RB_FORCE_WAKEUP);
}

// Declares a program, as BPF_PROG does, and charges its cost to a group.
#define PROBE(group, name, args...)                                                                \
	name(unsigned long long *ctx);                                                             \
	static __always_inline int handle_##name(unsigned long long *ctx, ##args);                 \
	int name(unsigned long long *ctx)                                                          \
	{                                                                                          \
		u64 started = start_meter(group);                                                  \
		_Pragma("GCC diagnostic push")                                                     \
			_Pragma("GCC diagnostic ignored \"-Wint-conversion\"")                     \
				handle_##name(___bpf_ctx_cast(args));                              \
		_Pragma("GCC diagnostic pop") stop_meter(group, started);                          \
		return 0;                                                                          \
	}                                                                                          \
	static __always_inline int handle_##name(unsigned long long *ctx, ##args)
