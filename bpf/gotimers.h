// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Finds parked goroutines by their timers, for the list of goparked.h.
//
// Each P has a heap of timers. A timer's argument leads to whoever waits for it: the goroutine in
// time.Sleep, a timer's channel, or the function that cancels a context at its deadline. Each of
// those points back at the timer or repeats its time, which tells them from any other argument.
#pragma once

#include "goparked.h"

// The heap is read in chunks. Its first entries are due soonest, and its last are mostly the
// newest.
#define TIMERS_IN_CHUNK 4
#define FIRST_CHUNKS 5
// A thread that is not calm leaves later timers alone. Most are stopped before they come so near.
#define TIMER_HORIZON (3 * SELDOM_SWEEP_EVERY)

// Offsets in package context, in time.Timer and in a small map. Whatever is reached through them is
// checked against a pointer back, so a release that moves them only loses the deadlines.
#define CLOSURE_CONTEXT 8
#define CONTEXT_MUTEX 16
#define CONTEXT_DONE 32
#define CONTEXT_CHILDREN 40
#define CONTEXT_TIMER 80
#define TIMER_IN_TIMER 16
#define MAP_GROUP 16
#define GROUP_FIRST_CHILD 16
#define MAX_CONTEXT_DEPTH 3

// The first goroutine that waits to receive from the channel that was last fetched, or 0.
static __always_inline u64 first_receiver(struct thread *t, u64 channel)
{
	u64 waiter = t->channel.first_receiver;
	u64 at = waiter + t->layout.go.sudog_waitlink +
		 __builtin_offsetof(struct go_waiter, channel);

	return waiter && read_user_word(at) == channel ? read_user_word(waiter) : 0;
}

// Reports and notes t->waiter, which waits for a timer. If the list has it, it has just been
// checked.
__noinline int report_waiter(u32 is_listed, u64 now)
{
	FIND_THREAD(task, t);

	if (!t)
		return 0;

	struct goroutine_record *r = begin_sighting(t, now);

	fetch(&t->fetched, &t->layout.go, t->waiter);
	describe_departed(r, t, task, t->waiter);
	if (r->park != PARK_SLEEP && r->park != PARK_CHANNEL)
		return 0;
	note(t, r, t->waiter, t->waiter_deadline);
	if (!is_listed) {
		r->h.duration = elapsed(t->resumed > t->swept ? t->resumed : t->swept, now);
		r->h.flags = SIGHTING_ROAMING | SIGHTING_LATE;
		emit_sighting(r, GOROUTINE_PASSED, false, false);
	}
	if (t->waiter_deadline) {
		r->h.duration = r->h.flags = 0;
		r->object = t->waiter_deadline;
		emit_sighting(r, GOROUTINE_EXPIRES, false, false);
	}
	return 0;
}

// Looks for a goroutine that waits on a context with a deadline, or on its first descendants.
// Sets t->waiter if there is one that has not been reported.
__noinline int check_deadline(u32 slot, u64 now)
{
	FIND_PARK_LIST(task, t, list);

	if (!list)
		return 0;

	struct deadline *d = &list->deadlines[slot & (MAX_DEADLINES - 1)];
	u64 context = d->context, g = 0;

	for (int i = 0; i < MAX_CONTEXT_DEPTH && context && !g; i++) {
		u64 done = read_user_word(context + CONTEXT_DONE);
		bool has_channel = fetch_channel(&t->channel, done);

		if (d->due <= now || (!i && has_channel && t->channel.closed))
			d->context = 0;
		if (!has_channel || !d->context) // a context with children has a channel
			return 0;
		g = first_receiver(t, done);
		if (!g && (context = read_user_word(context + CONTEXT_CHILDREN)))
			context = read_user_word(read_user_word(context + MAP_GROUP) +
						 GROUP_FIRST_CHILD);
	}
	if (!g)
		return 0;
	fetch(&t->fetched, &t->layout.go, g);

	u64 wait = t->fetched.id << 8 | switches_of(&t->fetched, &t->layout.go);

	if (wait != d->reported && t->fetched.status == G_WAITING) {
		d->reported = wait;
		t->waiter = g;
		t->waiter_deadline = d->due;
	}
	return 0;
}

// Keeps a context in place of the one that is due last. Returns whether it was kept.
__noinline int watch_deadline(u64 context, u64 when)
{
	FIND_PARK_LIST(task, t, list);

	if (!list)
		return false;

	struct deadline *last = list->deadlines;

	for (int i = 0; i < MAX_DEADLINES; i++) {
		struct deadline *d = &list->deadlines[i];

		if (d->context == context && d->timer == when)
			return true;
		if (last->context && (!d->context || d->timer > last->timer))
			last = d;
	}
	if (last->context) {
		if (last->timer < when)
			return false;
		*known_timer(list, last->timer) = 0;
	}
	last->context = context;
	last->due = when - monotonic_offset(task);
	last->timer = when;
	last->reported = 0;
	return true;
}

// Finds out what a timer is for, and sets t->waiter if a goroutine waits for it.
__noinline int follow_timer(u64 timer)
{
	FIND_PARK_LIST(task, t, list);

	if (!list)
		return 0;

	struct go_layout *go = &t->layout.go;
	u64 when = read_user_word(timer + go->timer_when);
	u64 argument = read_user_word(timer + go->timer_arg + 8);
	bool is_settled = true;

	if (!when || !fetch_channel(&t->channel, argument))
		return 0;
	if (t->channel.timer == timer) {
		t->waiter = first_receiver(t, argument);
	} else if (read_user_word(argument + go->g_sleep_when) == when) {
		t->waiter = argument;
	} else {
		u64 context = read_user_word(argument + CLOSURE_CONTEXT);
		u64 own_timer = read_user_word(context + CONTEXT_TIMER);

		if (!own_timer) // a new context stays locked until it has been given its timer
			is_settled = read_user_word(context + CONTEXT_MUTEX) != 1;
		else if (own_timer + TIMER_IN_TIMER == timer)
			is_settled = watch_deadline(context, when);
	}
	// The timer of a waiter becomes known when the list takes the waiter.
	if (!is_settled || t->waiter)
		*known_timer(list, when) = 0;
	return 0;
}

// Adds to t->new_timers the unknown ones among count entries of a heap that are due before horizon,
// which is on the program's clock. Returns whether any is due before then.
__noinline int scan_timers(u64 entries, u64 count, u64 horizon)
{
	FIND_PARK_LIST(task, t, list);

	if (!list || bpf_probe_read_user(t->m_words, sizeof(t->m_words), (void *)entries))
		return false;

	bool any = false;

	for (int i = 0; i < TIMERS_IN_CHUNK && i < count; i++) {
		u64 timer = t->m_words[2 * i], when = t->m_words[2 * i + 1];

		if (when > horizon)
			continue;
		any = true;
		if (*known_timer(list, when) != when && t->new_timer_count < MAX_NEW_TIMERS) {
			*known_timer(list, when) = when;
			t->new_timers[t->new_timer_count++ & (MAX_NEW_TIMERS - 1)] = timer;
		}
	}
	return any;
}

// Adds to t->new_timers the unknown timers of a P that are due before horizon.
__noinline int scan_heap(u64 p, u64 horizon)
{
	FIND_THREAD(task, t);
	struct {
		u64 entries, count;
	} heap;
	u64 at = 0;

	if (!t || !p || bpf_probe_read_user(&heap, sizeof(heap), (void *)p + t->layout.go.p_timers))
		return 0;
	for (int i = 0; i < FIRST_CHUNKS && at < heap.count; i++, at += TIMERS_IN_CHUNK)
		if (!scan_timers(heap.entries + 16 * at, heap.count - at, horizon) && !i)
			return 0;
	if (at < heap.count)
		scan_timers(heap.entries + 16 * (heap.count - TIMERS_IN_CHUNK), TIMERS_IN_CHUNK,
			    horizon);
	return 0;
}

// Adds a P to those of the process. displaces: if there is no room, it takes another's place.
__noinline int add_processor(u64 p, u32 displaces)
{
	FIND_PARK_LIST(task, t, list);

	if (!list || !p)
		return 0;
	for (int i = 0; i < MAX_PROCESSORS; i++) {
		if (!list->processors[i] || list->processors[i] == p) {
			list->processors[i] = p;
			return 0;
		}
	}
	if (displaces)
		list->processors[bpf_get_prandom_u32() & (MAX_PROCESSORS - 1)] = p;
	return 0;
}

// Reads the heaps of all known Ps. A goroutine may wait for a timer that it set on another P. And a
// thread that makes no socket call is seldom looked at while it has a P, so t->p may be stale. An
// idle P links to the next, which reveals the rest.
static __always_inline void scan_heaps(struct thread *t, struct park_list *list, u64 now)
{
	bool explores = elapsed(list->explored, now) > SWEEP_EVERY;

	if (explores)
		list->explored = now;
	add_processor(t->p, true);
	for (int i = 0; i < MAX_PROCESSORS && list->processors[i]; i++) {
		scan_heap(list->processors[i], ~0ULL);
		if (explores && !list->processors[MAX_PROCESSORS - 1])
			add_processor(read_user_word(list->processors[i] + t->layout.go.p_link),
				      false);
	}
}

// Lists the timers that are new in the heaps. calm: in all of them, and however far off.
__noinline int find_timers(u64 now, u32 calm)
{
	FIND_THREAD(task, t);
	struct park_list *list = t ? park_list_of(t, task, true) : NULL;

	if (!list)
		return 0;
	t->new_timer_count = 0;
	if (t->layout.go.p_timers && calm)
		scan_heaps(t, list, now);
	else if (t->layout.go.p_timers)
		scan_heap(t->p, now + monotonic_offset(task) + TIMER_HORIZON);
	return 0;
}

// Reports and watches the waiters of the new timers, and then those of the deadlines.
__noinline int find_waiters(u64 now, u64 horizon)
{
	FIND_PARK_LIST(task, t, list);

	if (!list)
		return 0;
	for (u32 i = 0; i < MAX_NEW_TIMERS + MAX_DEADLINES; i++) {
		struct deadline *d = &list->deadlines[i & (MAX_DEADLINES - 1)];

		t->waiter = t->waiter_deadline = 0;
		if (i < MAX_NEW_TIMERS && i < t->new_timer_count)
			follow_timer(t->new_timers[i & (MAX_NEW_TIMERS - 1)]);
		else if (i >= MAX_NEW_TIMERS && d->context && d->due <= horizon)
			check_deadline(i, now);
		if (!t->waiter)
			continue;

		u32 slot = slot_for(t->waiter) & (MAX_PARKED - 1);
		bool is_listed = list->entries[slot].g == t->waiter && list->used >> slot & 1;

		if (is_listed) {
			check_parked(slot, now); // which knows better when it ran
			watch_noted(now);
		}
		report_waiter(is_listed, now);
		watch_noted(now);
	}
	return 0;
}

// Checks the semaphores, and sets the time of the thread's next sweep.
__noinline int end_sweep(u64 now)
{
	FIND_PARK_LIST(task, t, list);

	if (!list)
		return 0;
	for (int i = 0; i < MAX_SEMAPHORES; i++)
		if (list->semaphores[i].channel)
			check_semaphore(i, now);
	t->swept = list->swept = now;
	share_load(t, list, now);
	t->sweep_at = list->first_due < now + SWEEP_EVERY ? list->first_due : now + SWEEP_EVERY;
	if (!is_calm(t, now) && list->first_due > now + TIMER_HORIZON)
		t->sweep_at = now + SELDOM_SWEEP_EVERY;
	if (t->sweep_at < now + MIN_SWEEP_GAP)
		t->sweep_at = now + MIN_SWEEP_GAP;
	return 0;
}

// Reports the parked goroutines of the thread's process that have run, and looks for new ones.
static __always_inline void sweep(struct thread *t, u64 now)
{
	bool calm = is_calm(t, now);

	t->sweep_at = now + SWEEP_EVERY;
	if (!t->layout.go.g_waiting)
		return;
	sweep_parked(now, calm);
	find_timers(now, calm);
	find_waiters(now, calm ? ~0ULL : now + TIMER_HORIZON);
	end_sweep(now);
}
