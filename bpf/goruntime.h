// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Reads one goroutine's state from a Go program's memory.
#pragma once

#include "emit.h"

#define G_RUNNABLE 1
#define G_RUNNING 2
#define G_WAITING 4
#define G_DEAD 6
#define G_PREEMPTED 9
#define G_SCAN 0x1000

#define MAX_SELECT_CASES 4

static __always_inline void fetch(struct g_state *state, struct go_layout *go, u64 g)
{
	bpf_probe_read_user(state, sizeof(*state), (void *)g + go->g_status);
	state->status &= ~G_SCAN;
}

static __always_inline u8 switches_of(struct g_state *state, struct go_layout *go)
{
	return ((u8 *)state)[(go->g_switches - go->g_status) & 63];
}

static __always_inline u8 park_of(struct g_state *state, struct go_layout *go)
{
	return go->parks[((u8 *)state)[(go->g_reason - go->g_status) & 63] & 63];
}

static __always_inline void describe(struct goroutine_record *r, struct g_state *state,
				     struct go_layout *go, struct task_struct *task, u64 g)
{
	r->id = state->id;
	r->switches = switches_of(state, go);
	r->park = park_of(state, go);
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

// Describes a goroutine that has left its thread. The wait reason stays set after a wait, so only
// the status says whether it holds.
static __always_inline void describe_departed(struct goroutine_record *r, struct g_state *state,
					      struct go_layout *go, struct task_struct *task, u64 g)
{
	u32 status = state->status;

	describe(r, state, go, task, g);
	if (status == G_RUNNABLE || status == G_PREEMPTED)
		r->park = PARK_RUNNABLE;
	else if (status == G_DEAD)
		r->park = PARK_DEAD;
	else if (status != G_WAITING)
		r->park = PARK_UNKNOWN;
	if (r->park == PARK_CHANNEL && go->chan_timer && (r->object = channel_timer(go, g)))
		r->object -= monotonic_offset(task);
}

static __always_inline struct goroutine_record *begin_sighting(struct thread *t, u64 now)
{
	t->arrival.h = header_of(t, RECORD_GOROUTINE, now);
	return &t->arrival;
}

// `prompt` says that the goroutine left at the very start of the stretch, or arrived at its very
// end. `owns` says that no other goroutine had the thread in the stretch.
static __always_inline void emit_sighting(struct goroutine_record *r, u8 sighting, bool prompt,
					  bool owns)
{
	r->h.detail = sighting;
	r->h.flags |= (prompt ? SIGHTING_PROMPT : 0) | (owns ? SIGHTING_OWNS : 0);
	emit(&r->h, sizeof(*r));
}
