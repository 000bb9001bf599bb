// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// What the flight recorder's programs cost, in recorded processes and all others.
#pragma once

#include "types.h"

#define TIME_EVERY 31	      // a prime, so as not to fall in step with a loop
#define ENTRY_COST 50	      // ns that the kernel takes to call a program
#define MAX_TIMED_RUN 1000000 // ns, about the time of a copy that fills the ring buffer

// `ns` estimates the time of all the runs on one CPU.
struct meter {
	u64 runs, ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct meter);
} meters SEC(".maps");

static __always_inline struct meter *this_meter(void)
{
	u32 zero = 0;

	return bpf_map_lookup_elem(&meters, &zero);
}

// Returns 0 for a run that is not timed. To keep a pointer instead would make the verifier walk
// each program twice.
static __always_inline u64 start_timing(void)
{
	struct meter *meter = this_meter();

	return meter && (u32)++meter->runs % TIME_EVERY == 0 ? bpf_ktime_get_ns() : 0;
}

static __always_inline void stop_timing(u64 *started)
{
	struct meter *meter = *started ? this_meter() : NULL;

	if (!meter)
		return;

	u64 ns = bpf_ktime_get_ns() - *started;

	meter->ns += TIME_EVERY * (ENTRY_COST + (ns < MAX_TIMED_RUN ? ns : MAX_TIMED_RUN));
}

// Charges the rest of the enclosing block to the meter, however the block is left.
#define METERED u64 started __attribute__((cleanup(stop_timing), unused)) = start_timing()
