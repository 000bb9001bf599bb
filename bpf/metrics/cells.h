// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Metrics are sums in cells: one for each owner, measure, label and bucket that has
// occurred since user space last took them. Two maps take turns, so that one can be
// emptied while nothing writes to it, and no cell outlives its process for long.
#pragma once

#include "../state.h"

// In the order of probe.Measure.
enum measure {
	// Histograms of nanoseconds, whose buckets have the bounds of a histogram of seconds.
	RUN_DELAY,
	LOCK_WAIT,
	CALL,
	SLOW_READ,
	BLOCK_QUEUE,
	BLOCK_SERVICE,
	RECLAIM,
	UNIX_RTT,
	TCP_RTT,
	// Other histograms.
	TCP_WINDOW,
	LARGE_ALLOCATION,
	// Sums.
	THROTTLED,
	FAULTS,
	FILE_WAIT,
	CALL_ERROR,
	SHARED_MAP,
	RECLAIMED,
	TCP_RESENT,
	TCP_EVENT,
	TCP_STATE,
	TCP_BACKLOG,
};

#define OWNER_OVERFLOW 0
#define OWNER_NODE 1

struct cell_key {
	u64 owner, label;
	u32 measure, bucket;
};

struct cell {
	u64 count, sum;
	struct caption caption;
};

struct cells {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 32768);
	__type(key, struct cell_key);
	__type(value, struct cell);
} even_cells SEC(".maps"), odd_cells SEC(".maps");

// The overflow, for events that found no room in those two maps. Its cells have no owner or label.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, struct cell_key);
	__type(value, struct cell);
} spilled_cells SEC(".maps");

volatile u32 turn;
// Roughly how many cells have been made in this turn, which tells user space when to take them.
volatile u32 cells_made;
u64 uncounted;

static const struct cell blank_cell;

// Returns 1 if a is over b, where both are under 2^63. It has no branch, which would be
// mispredicted.
static __always_inline u64 is_over(u64 a, u64 b)
{
	u64 difference = b - a;

	barrier_var(difference);
	return difference >> 63;
}

// Bucket n holds what is over 2^((n-2)/8) and at most 2^((n-1)/8), and bucket 0 holds 0.
static __always_inline u32 bucket_of(u64 value)
{
	// 2^31 times the powers of 2^(1/8).
	const u64 steps[] = {2147483648, 2341847523, 2553802833, 2784941737,
			     3037000499, 3311872529, 3611622602, 3938502375};
	u64 rest = value, octave = 0, bucket = 1;

	if (!value)
		return 0;
#pragma unroll
	for (u32 power = 6; power--;) {
		u64 shift = is_over(rest >> (1 << power), 0) << power;

		rest >>= shift;
		octave += shift;
	}
	value = value << (63 - octave) >> 32;
#pragma unroll
	for (u32 i = 0; i < 8; i++)
		bucket += is_over(value, steps[i]);
	return bucket + 8 * octave;
}

// From nanoseconds to 2^-30 seconds.
static __always_inline u64 binary_time(u64 ns)
{
	return ns >> 32 ? (ns >> 20) * 1125900 : ns * 1152921505 >> 30;
}

static __always_inline struct cell *cell_in(void *map, struct cell_key *key,
					    struct caption *caption)
{
	struct cell *cell = bpf_map_lookup_elem(map, key);

	if (cell)
		return cell;
	cells_made++;
	bpf_map_update_elem(map, key, &blank_cell, BPF_NOEXIST);
	cell = bpf_map_lookup_elem(map, key);
	if (cell && caption)
		cell->caption = *caption;
	return cell;
}

// Adds an amount to its cell. The caption, if there is one, says what the label stands for.
WALKED_ONCE int count(u64 owner, u32 measure, u64 label, u64 amount, struct caption *caption)
{
	if (!counting)
		return 0;

	struct cell_key key = {owner, label, measure};

	if (measure < THROTTLED)
		key.bucket = bucket_of(measure < TCP_WINDOW ? binary_time(amount) : amount);

	struct cell *cell = cell_in(turn & 1 ? &odd_cells : &even_cells, &key, caption);

	if (!cell) {
		key.owner = OWNER_OVERFLOW;
		key.label = 0;
		cell = cell_in(&spilled_cells, &key, NULL);
	}
	if (!cell) {
		__sync_fetch_and_add(&uncounted, 1);
		return 0;
	}
	__sync_fetch_and_add(&cell->count, 1);
	__sync_fetch_and_add(&cell->sum, amount);
	return 0;
}
