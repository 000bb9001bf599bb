// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Reads one goroutine's state from a Go program's memory.
#pragma once

#include "state.h"

#define G_RUNNABLE 1
#define G_RUNNING 2
#define G_WAITING 4
#define G_DEAD 6
#define G_PREEMPTED 9
#define G_SCAN 0x1000

#define MAX_SELECT_CASES 4

static __always_inline u32 status_of(struct go_layout *go, u64 g)
{
	return (u32)read_user_word(g + go->g_status) & ~G_SCAN;
}

static __always_inline void read_goroutine(struct goroutine_record *r, struct go_layout *go,
					   struct task_struct *task, u64 g)
{
	r->id = read_user_word(g + go->g_goid);
	r->parent = go->g_parent ? read_user_word(g + go->g_parent) : 0;
	r->switches = read_user_word(g + go->g_switches);
	r->park = go->parks[read_user_word(g + go->g_reason) & 63];
	r->object = 0;
	if (r->park == PARK_SLEEP && go->g_sleep_when)
		r->object = read_user_word(g + go->g_sleep_when) - monotonic_offset(task);
}

// When the first timer is due among the channels that a goroutine waits on, or 0.
static __always_inline u64 channel_timer(struct go_layout *go, u64 g)
{
	u64 waiter = read_user_word(g + go->g_waiting), first = 0;

	for (int i = 0; i < MAX_SELECT_CASES && waiter; i++) {
		u64 timer = read_user_word(read_user_word(waiter + go->sudog_c) + go->chan_timer);
		u64 when = timer ? read_user_word(timer + go->timer_when) : 0;

		if (when && (!first || when < first))
			first = when;
		waiter = read_user_word(waiter + go->sudog_waitlink);
	}
	return first;
}

// The wait reason outlives the wait, so only the status says whether it holds.
static __noinline void read_departed(struct goroutine_record *r, struct go_layout *go,
				     struct task_struct *task, u64 g)
{
	u32 status = status_of(go, g);

	read_goroutine(r, go, task, g);
	if (status == G_RUNNABLE || status == G_PREEMPTED)
		r->park = PARK_RUNNABLE;
	else if (status == G_DEAD)
		r->park = PARK_DEAD;
	else if (status != G_WAITING)
		r->park = PARK_UNKNOWN;
	if (r->park == PARK_CHANNEL && go->chan_timer && (r->object = channel_timer(go, g)))
		r->object -= monotonic_offset(task);
}

static __always_inline void emit_sighting(struct goroutine_record *r, u8 sighting, bool prompt,
					  bool owns)
{
	r->h.detail = sighting;
	r->h.flags |= (prompt ? SIGHTING_PROMPT : 0) | (owns ? SIGHTING_OWNS : 0);
	emit(&r->h, sizeof(*r));
}
