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

#define MAX_SELECT_CASES 6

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
	r->object = r->awaits = 0;
	if (r->park == PARK_SLEEP && go->g_sleep_when)
		r->object = read_user_word(g + go->g_sleep_when) - monotonic_offset(task);
}

// The end of a sudog, which ties one goroutine to one channel that it waits on.
struct go_waiter {
	u64 next, tail, channel;
};

static __always_inline bool fetch_channel(struct go_channel *c, u64 address)
{
	return address && !bpf_probe_read_user(c, sizeof(*c), (void *)address);
}

// Reads into t->select what a goroutine that is parked on channels waits for.
__noinline int read_select(u64 g)
{
	FIND_THREAD(task, t);

	if (!t)
		return 0;

	struct go_layout *go = &t->layout.go;
	struct go_select *s = &t->select;
	struct go_channel *c = &t->channel;
	struct go_waiter waiter = {.next = read_user_word(g + go->g_waiting)};

	*s = (struct go_select){};
	for (int i = 0; i < MAX_SELECT_CASES && waiter.next; i++) {
		bpf_probe_read_user(&waiter, sizeof(waiter),
				    (void *)waiter.next + go->sudog_waitlink);
		if (!fetch_channel(c, waiter.channel)) {
			s->awaits |= AWAITS_OTHER; // it has woken meanwhile
		} else if (c->timer) {
			u64 when = read_user_word(c->timer + go->timer_when);

			if (when - 1 < s->due - 1) // 0 counts as the latest
				s->due = when;
			s->awaits |= AWAITS_TIMER;
		} else if (!(c->capacity | c->element_size | c->first_sender)) {
			s->awaits |= (s->awaits & AWAITS_SIGNAL) << 1 | AWAITS_SIGNAL;
		} else if (c->count && c->first_sender) {
			s->awaits |= AWAITS_ROOM;
			s->full = waiter.channel;
		} else {
			s->awaits |= AWAITS_OTHER;
			if (!(c->element_size | c->first_sender))
				s->awaits |= AWAITS_TOKEN;
		}
		barrier(); // what is kept in the map, and not in registers, adds no state to verify
	}
	if (waiter.next)
		s->awaits |= AWAITS_OTHER;
	return 0;
}

// Describes the goroutine that was last fetched, which has left its thread. The wait reason stays
// set after a wait, so only the status says whether it holds.
static __always_inline void describe_departed(struct goroutine_record *r, struct thread *t,
					      struct task_struct *task, u64 g)
{
	struct g_state *state = &t->fetched;
	struct go_layout *go = &t->layout.go;
	u32 status = state->status;

	describe(r, state, go, task, g);
	if (status == G_RUNNABLE || status == G_PREEMPTED)
		r->park = PARK_RUNNABLE;
	else if (status == G_DEAD)
		r->park = PARK_DEAD;
	else if (status != G_WAITING)
		r->park = PARK_UNKNOWN;
	if (r->park != PARK_CHANNEL || !go->g_waiting)
		return;
	read_select(g);
	r->awaits = t->select.awaits;
	if (t->select.due)
		r->object = t->select.due - monotonic_offset(task);
}

static __always_inline struct goroutine_record *begin_sighting(struct thread *t, u64 now)
{
	t->arrival.h = header_of(t, RECORD_GOROUTINE, now);
	t->arrival.awaits = 0;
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
