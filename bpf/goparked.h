// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Goroutines that wake and park again between two looks.
//
// A worker's timer fires, it ends a span, begins the next and sleeps again, all in microseconds and
// with no syscall. So a goroutine that is seen to sleep, or to wait on channels, is kept on a list.
// A sweep reads those on the list, and reports the ones that have run since the last.
//
// A calm thread sweeps whenever it goes idle, and reads every wait on channels. Any other thread
// sweeps when a timer on the list is due, or else by the clock, and reads only what is nearly
// due. So the cost does not grow with a server's requests.
//
// Older kernels allow 8 frames and 512 bytes of stack for a whole chain of calls. So the functions
// here hand work to each other through the thread's state, and do not call each other.
#pragma once

#include "goruntime.h"

#define MAX_PARKED 64
#define MAX_DEADLINES 8
#define MAX_SEMAPHORES 4
#define MAX_PROCESSORS 8
#define KNOWN_TIMERS 64

#define SWEEP_EVERY (4 * MILLISECOND)
// The same for a thread that is not calm, while nothing on the list is nearly due.
#define SELDOM_SWEEP_EVERY (32 * MILLISECOND)
#define MIN_SWEEP_GAP (250 * MICROSECOND)
// Within this time of its timer, a wait on channels is read at each sweep. That shows that nothing
// else ended it earlier.
#define NEARLY_DUE (4 * SWEEP_EVERY)
// A wait with no timer is dropped from the list after this time.
#define MAX_UNTIMED (10 * SECOND)

// Going idle and changing goroutines each count as so much activity. A thread is hectic while its
// activity is at least CALM_BURST ahead of the clock.
#define IDLE_ACTIVITY (500 * MICROSECOND)
#define SWITCH_ACTIVITY (250 * MICROSECOND)
#define CALM_BURST (8 * MILLISECOND)

struct parked {
	u64 g, id;
	u64 since; // the latest time at which it had not yet run
	// For a wait with no timer, the complement of the time at which it began. The greatest due
	// is then that of the entry which is least worth its place.
	u64 due;
	u64 timer; // its key in known_timers
	u8 switches;
	u8 sleeps; // so it cannot run before it is due
};

// A context whose deadline is in a P's heap of timers; see gotimers.h.
struct deadline {
	u64 context; // 0 if the entry is free
	u64 due, timer;
	u64 reported; // the id and the switches of the last waiter that was reported
};

// A full channel that a goroutine was seen waiting to send to, until something is taken from it.
struct semaphore {
	u64 channel; // 0 if the entry is free
	u64 waiter, began;
	u64 since; // the latest time at which it was still full
	u64 receive_index;
};

// The parked goroutines of one process. Threads share the list without a lock. A race repeats or
// drops a sighting, and the reader tolerates both.
struct park_list {
	u64 used;			// a bit for each entry
	u64 swept;			// when the last sweep was
	u64 explored;			// when the links between idle Ps were last followed
	u64 loaded;			// the latest that any thread has had from last_loaded
	u64 first_due;			// of the entries
	u64 processors[MAX_PROCESSORS]; // the Ps that have lately been in use, with zeros last
	struct deadline deadlines[MAX_DEADLINES];
	struct semaphore semaphores[MAX_SEMAPHORES];
	u64 known_timers[KNOWN_TIMERS]; // the times of the timers that need no second look, hashed
	struct parked entries[MAX_PARKED];
};

// An entry can outlive its program, so a pid alone would not do.
struct park_key {
	u64 pid, mm;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 512);
	__type(key, struct park_key);
	__type(value, struct park_list);
} park_lists SEC(".maps");

static const struct park_list none_parked;

static __always_inline struct park_list *park_list_of(struct thread *t, struct task_struct *task,
						      bool create)
{
	struct park_key key = {t->run.h.pid, (u64)BPF_CORE_READ(task, mm)};
	struct park_list *list = bpf_map_lookup_elem(&park_lists, &key);

	if (list || !create)
		return list;
	bpf_map_update_elem(&park_lists, &key, &none_parked, BPF_NOEXIST);
	return bpf_map_lookup_elem(&park_lists, &key);
}

#define FIND_PARK_LIST(task, t, list)                                                              \
	FIND_THREAD(task, t);                                                                      \
	struct park_list *list = t ? park_list_of(t, task, false) : NULL

static __always_inline u64 *known_timer(struct park_list *list, u64 when)
{
	return &list->known_timers[(when * 0x9e3779b97f4a7c15 >> 32) & (KNOWN_TIMERS - 1)];
}

static __always_inline bool is_untimed(u64 due)
{
	return (s64)due < 0;
}

static __always_inline void add_activity(struct thread *t, u64 activity, u64 now)
{
	u64 ahead = elapsed(now, t->hectic_until) + activity;

	t->hectic_until = now + (ahead < 2 * CALM_BURST ? ahead : 2 * CALM_BURST);
}

static __always_inline bool is_hectic(struct thread *t, u64 now)
{
	return t->hectic_until >= now + CALM_BURST;
}

// When the thread's process was last under load, as far as the thread knows: one of its threads had
// long been hectic, or read a quick request (deferred.h), which skips the looks that add activity.
static __always_inline u64 last_loaded(struct thread *t)
{
	return t->loaded > t->deferred.request.h.time ? t->loaded : t->deferred.request.h.time;
}

// Even a process under load has threads that seldom run. They are not calm either.
static __always_inline bool is_calm(struct thread *t, u64 now)
{
	return !is_hectic(t, now) && last_loaded(t) + 2 * SELDOM_SWEEP_EVERY < now;
}

// Tells the other threads of a load that this one knows of, and learns of theirs.
static __always_inline void share_load(struct thread *t, struct park_list *list, u64 now)
{
	if (!is_hectic(t, now))
		t->hectic_since = 0;
	else if (!t->hectic_since)
		t->hectic_since = now;
	else if (elapsed(t->hectic_since, now) >= SELDOM_SWEEP_EVERY)
		t->loaded = now;
	t->loaded = list->loaded = last_loaded(t) > list->loaded ? last_loaded(t) : list->loaded;
}

// Returns the slot that a goroutine has on the list, or else a free one, or else the one that is
// due last.
__noinline int slot_for(u64 g)
{
	FIND_PARK_LIST(task, t, list);

	if (!list)
		return 0;

	u64 used = list->used, last = 0;

	for (int i = 0; i < MAX_PARKED && used >> i; i++)
		if (list->entries[i].g == g)
			return i;
	if (~used)
		return lowest_bit(~used);
	// The slot rides in the low bits of the time, and the maximum is taken with no branch.
	for (int i = 0; i < MAX_PARKED; i++) {
		u64 due = (list->entries[i].due >> 1 & -MAX_PARKED) | i;

		last ^= (last ^ due) & (s64)(last - due) >> 63;
	}
	return last & (MAX_PARKED - 1);
}

static __always_inline void watch_semaphore(struct thread *t, struct park_list *list,
					    struct noted_park *n)
{
	struct semaphore *s = &list->semaphores[n->id & (MAX_SEMAPHORES - 1)];

	if (!fetch_channel(&t->channel, n->full))
		return;
	s->channel = n->full;
	s->waiter = n->id;
	s->began = s->since = n->time;
	s->receive_index = t->channel.receive_index;
}

// The earliest time at which a goroutine on the list can have run.
static __always_inline u64 first_chance(struct parked *p)
{
	return p->sleeps && p->due > p->since ? p->due : p->since;
}

// Whether so many sweeps have passed an entry over that nothing shows when its goroutine ran.
static __always_inline bool is_neglected(struct park_list *list, struct parked *p)
{
	return !p->sleeps && p->since + NEARLY_DUE < list->swept;
}

// Reports a goroutine on the list whose g has become another's.
static __always_inline void report_exit(struct thread *t, struct park_list *list, struct parked *p,
					u64 now)
{
	if (is_neglected(list, p))
		return;

	struct goroutine_record *r = begin_sighting(t, now);

	r->h.flags = SIGHTING_ROAMING;
	r->h.duration = elapsed(first_chance(p), now);
	r->id = p->id;
	r->object = 0;
	r->park = PARK_DEAD;
	r->switches = p->switches + 1;
	emit_sighting(r, GOROUTINE_PASSED, false, false);
}

// Moves the goroutine that the thread noted last to the list.
__noinline int watch_noted(u64 now)
{
	FIND_THREAD(task, t);

	if (!t || !t->noted_count)
		return 0;

	struct noted_park *n = &t->noted[--t->noted_count & (MAX_NOTED - 1)];
	struct park_list *list = park_list_of(t, task, true);

	if (!list)
		return 0;

	u32 slot = slot_for(n->g) & (MAX_PARKED - 1);
	struct parked *p = &list->entries[slot];
	u64 timer = n->timer + monotonic_offset(task);
	u64 due = n->deadline - 1 < n->timer - 1 ? n->deadline : n->timer; // 0 counts as the latest

	if (!due || is_untimed(due))
		due = ~n->time;
	if (list->used >> slot & 1) {
		if (p->g != n->g) { // one of the two is left out, to be found again by its timer
			*known_timer(list, p->due < due ? timer : p->timer) = 0;
			if (p->due < due)
				return 0;
		} else if (p->id != n->id) {
			report_exit(t, list, p, now);
		} else if (p->switches == n->switches && (!n->deadline || p->due <= due)) {
			*known_timer(list, timer) = timer;
			return 0;
		}
	}
	p->g = n->g;
	p->id = n->id;
	p->since = n->time;
	p->due = due;
	p->timer = *known_timer(list, timer) = timer;
	p->switches = n->switches;
	p->sleeps = n->sleeps;
	list->used |= 1ULL << slot;
	if (due < list->first_due)
		list->first_due = due;
	if (due < t->sweep_at)
		t->sweep_at = due;
	watch_semaphore(t, list, n);
	return 0;
}

// Notes for watch_noted a goroutine that has just been described. deadline may be 0.
static __always_inline void note(struct thread *t, struct goroutine_record *r, u64 g, u64 deadline)
{
	if (t->noted_count >= MAX_NOTED)
		return;

	struct noted_park *n = &t->noted[t->noted_count++ & (MAX_NOTED - 1)];

	n->g = g;
	n->id = r->id;
	n->time = r->h.time;
	n->timer = r->park == PARK_RUNNABLE ? 0 : r->object;
	n->deadline = deadline;
	n->full = r->awaits & AWAITS_ROOM ? t->select.full : 0;
	n->switches = r->switches;
	n->sleeps = r->park == PARK_SLEEP;
}

// Notes a goroutine that has just been described, if it parked in a way that is worth the cost.
static __always_inline void note_park(struct thread *t, struct goroutine_record *r, u64 g)
{
	if (r->park == PARK_CHANNEL && r->awaits) {
		if (!is_calm(t, r->h.time) &&
		    (!r->object || r->awaits & ~(AWAITS_TIMER | AWAITS_SIGNAL)))
			return;
	} else if (r->park == PARK_RUNNABLE) { // which is otherwise watched by goqueue.h
		if (!sheds_go_queues || !is_calm(t, r->h.time))
			return;
	} else if (r->park != PARK_SLEEP || !r->object) {
		return;
	}
	note(t, r, g, 0);
}

// Reports a goroutine on the list if it has run, and keeps it there if it has parked alike again.
__noinline int check_parked(u32 slot, u64 now)
{
	FIND_PARK_LIST(task, t, list);

	if (!list)
		return 0;

	struct parked *p = &list->entries[slot & (MAX_PARKED - 1)];
	struct g_state *state = &t->fetched;
	u64 g = p->g, id = p->id, bit = 1ULL << (slot & (MAX_PARKED - 1));

	fetch(state, &t->layout.go, g);
	if (state->id == id && state->status == G_RUNNING && g != t->g)
		return 0;
	if (state->id == id && switches_of(state, &t->layout.go) == p->switches &&
	    (state->status == G_WAITING || state->status == G_RUNNABLE)) {
		p->since = now;
		if (elapsed(is_untimed(p->due) ? ~p->due : p->due, now) > MAX_UNTIMED)
			list->used &= ~bit;
		return 0;
	}
	list->used &= ~bit;
	if (state->id != id)
		report_exit(t, list, p, now);
	if (state->id != id || g == t->g) // the look has reported the thread's own goroutine
		return 0;

	struct goroutine_record *r = begin_sighting(t, now);
	bool late = is_neglected(list, p);

	r->h.duration = late ? 0 : elapsed(first_chance(p), now);
	r->h.flags = SIGHTING_ROAMING | (late ? SIGHTING_LATE : 0);
	describe_departed(r, t, task, g);
	if (r->park == PARK_UNKNOWN || (late && r->park == PARK_DEAD))
		return 0;
	emit_sighting(r, GOROUTINE_PASSED, false, false);
	note_park(t, r, g);
	return 0;
}

// Checks the goroutines on the list that may have run. calm: also those whose timers are far off.
__noinline int sweep_parked(u64 now, u32 calm)
{
	FIND_PARK_LIST(task, t, list);

	if (!list)
		return 0;

	u64 used = list->used;

	list->first_due = ~0ULL;
	for (int i = 0; i < MAX_PARKED && used; i++, used &= used - 1) {
		u32 slot = lowest_bit(used) & (MAX_PARKED - 1);
		struct parked *p = &list->entries[slot];

		if (p->sleeps ? p->due <= now : calm || p->due <= now + NEARLY_DUE)
			check_parked(slot, now);
		if (t->noted_count)
			watch_noted(now);
		if (list->used >> slot & 1 && p->due < list->first_due)
			list->first_due = p->due;
	}
	return 0;
}

// Reports the stretch in which something was first taken from a full channel. Whoever ran in that
// stretch gave back what the waiter wanted.
__noinline int check_semaphore(u32 slot, u64 now)
{
	FIND_PARK_LIST(task, t, list);

	if (!list)
		return 0;

	struct semaphore *s = &list->semaphores[slot & (MAX_SEMAPHORES - 1)];
	struct go_channel *c = &t->channel;

	if (!fetch_channel(c, s->channel) || elapsed(s->began, now) > MAX_UNTIMED) {
		s->channel = 0;
	} else if (c->count == c->capacity && c->receive_index == s->receive_index) {
		s->since = now;
	} else {
		struct goroutine_record *r = begin_sighting(t, now);

		r->h.duration = elapsed(s->since, now);
		r->id = s->waiter;
		r->object = r->park = r->switches = s->channel = 0;
		emit_sighting(r, GOROUTINE_FREED, false, false);
	}
	return 0;
}
