// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Goroutines that make no syscall of their own.
//
// A gRPC handler may start, sleep, finish and exit between two looks at its
// thread, while other goroutines do its I/O. But it stands in a processor's run
// queue before it runs, and in that processor's free list after it exits. So each
// look also reads what is new in those, and keeps the queued goroutines on a list
// until they are found to have run.
//
// A server whose goroutines read and answer many requests themselves gains little
// by those scans, and they are much of its cost. While its quick requests are left
// out (quick.h), the scans pause, and its task records say so.
#pragma once

#include "goparked.h"

#define MAX_QUEUED 64
#define MAX_NEW 32
#define RUNQ_SIZE 256
#define REFILL                                                                                     \
	28 // an empty free list is refilled with 32 long-dead goroutines from the global list

struct processor_key {
	u64 pid, p;
};

// A P (a processor of Go's scheduler) as it was at the last look.
struct processor {
	u64 next, freed, freed_id;
	u64 resumed; // the end of the last pause in the scans that it has been read after
	u32 tail;
	s32 free_count;
};

struct queued {
	u64 g, id;
	u64 since; // the latest time at which it had not yet run
	u8 switches;
};

// The queued goroutines of one process. Threads share the list without a lock. A race repeats or
// drops a sighting, and the reader tolerates both.
struct watch_list {
	u64 used; // a bit for each entry
	u64 paused_until;
	u64 exited[16]; // the ids of the latest goroutines to exit, indexed by their low bits
	struct queued entries[MAX_QUEUED];
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct processor_key);
	__type(value, struct processor);
} processors SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, u32); // pid
	__type(value, struct watch_list);
} watch_lists SEC(".maps");

static const struct watch_list no_goroutines;

#define SCAN_PAUSE SECOND

// Pauses the scans of the thread's process, or extends the pause.
static __always_inline void pause_scans(struct thread *t, u64 now)
{
	struct watch_list *list = bpf_map_lookup_elem(&watch_lists, &t->run.h.pid);

	if (!list)
		return;
	if (t->unscanned_until < now)
		t->announced = 0;
	t->unscanned_until = list->paused_until = now + SCAN_PAUSE;
	list->used = 0;
}

// Whether an exit has not been reported yet. One exit can be seen in several places.
static __always_inline bool is_new_exit(struct watch_list *list, u64 id)
{
	bool known = list->exited[id & 15] == id;

	list->exited[id & 15] = id;
	return !known;
}

// The functions below are global, so that they are not walked once for each turn of a loop.
#define FIND_WATCH_LIST(task, t, list)                                                             \
	FIND_THREAD(task, t);                                                                      \
	struct watch_list *list = t ? bpf_map_lookup_elem(&watch_lists, &t->run.h.pid) : NULL

__noinline int watch_goroutine(u64 g, u64 since)
{
	FIND_WATCH_LIST(task, t, list);

	if (!list || !g || !~list->used)
		return 0;

	u32 slot = lowest_bit(~list->used) & (MAX_QUEUED - 1);
	struct g_state *state = &t->fetched;

	fetch(state, &t->layout.go, g);
	list->entries[slot] = (struct queued){
		.g = g,
		.id = state->id,
		.since = since,
		.switches = switches_of(state, &t->layout.go),
	};
	list->used |= 1ULL << slot;
	return 0;
}

__noinline int check_goroutine(u32 slot, u64 now)
{
	FIND_WATCH_LIST(task, t, list);

	if (!list)
		return 0;

	struct queued *q = &list->entries[slot & (MAX_QUEUED - 1)];
	struct g_state *state = &t->fetched;

	fetch(state, &t->layout.go, q->g);
	if (state->status == G_RUNNING && q->g != t->g)
		return 0;
	if (state->status == G_RUNNABLE && switches_of(state, &t->layout.go) == q->switches) {
		q->since = now;
		return 0;
	}

	struct goroutine_record *r = begin_sighting(t, now);
	bool reported = q->g == t->g || q->g == t->last_parked;

	r->h.duration = elapsed(q->since, now);
	r->h.flags = SIGHTING_ROAMING;
	describe_departed(r, t, task, q->g);
	if (r->id != q->id) {
		r->id = q->id;
		r->park = PARK_DEAD;
	} else if (reported && (q->g == t->g || r->switches == t->last_parked_switches)) {
		r->park = PARK_UNKNOWN;
	}
	if (r->park != PARK_UNKNOWN && (r->park != PARK_DEAD || is_new_exit(list, r->id)))
		emit_sighting(r, GOROUTINE_PASSED, false, false);
	note_park(t, r, q->g);
	if (r->park == PARK_RUNNABLE) {
		q->switches = r->switches;
		q->since = now;
	} else {
		list->used &= ~(1ULL << (slot & (MAX_QUEUED - 1)));
	}
	return 0;
}

// Reports the goroutines that have joined a P's free list, newest first. More may have joined than
// the list has grown by, since starting a goroutine takes one off.
static __always_inline void report_exits(struct thread *t, struct watch_list *list,
					 struct processor *was, u64 g, s32 count, u64 now)
{
	struct goroutine_record *r = begin_sighting(t, now);
	struct g_state *state = &t->fetched;
	s32 grown = count - was->free_count;

	if (grown >= REFILL)
		return;
	r->park = PARK_DEAD;
	r->h.duration = elapsed(t->looked, now);
	for (int i = 0; i < MAX_NEW && g && i <= grown; i++) {
		fetch(state, &t->layout.go, g);
		r->id = state->id;
		if (g == was->freed && r->id == was->freed_id)
			break;
		if (is_new_exit(list, r->id)) {
			r->switches = switches_of(state, &t->layout.go);
			emit_sighting(r, GOROUTINE_PASSED, false, false);
		}
		g = state->next;
	}
}

// Reports that the running goroutine woke g. Go puts a woken goroutine in runnext of the waker's
// own P, and the scheduler empties runnext before it runs any other goroutine.
static __always_inline void report_readied(struct thread *t, u64 g, u64 now)
{
	struct goroutine_record *r = begin_sighting(t, now);

	fetch(&t->fetched, &t->layout.go, g);
	r->id = t->fetched.id;
	r->park = park_of(&t->fetched, &t->layout.go);
	r->switches = switches_of(&t->fetched, &t->layout.go);
	r->object = t->goid;
	if (r->park == PARK_LOCK || r->park == PARK_CHANNEL)
		emit_sighting(r, GOROUTINE_READIED, false, false);
}

// Reads what is new in the run queue and the free list of the thread's P. moved: the thread has
// changed goroutines since the last look. has_p: the thread still has its P. Returns whether
// check_queued has work to do.
__noinline int scan_processor(u64 now, u32 moved, u32 has_p)
{
	FIND_WATCH_LIST(task, t, list);

	if (!t || !t->layout.go.p_runq)
		return 0;
	if (list && list->paused_until > now) {
		t->unscanned_until = list->paused_until;
		return 0;
	}

	struct go_layout *go = &t->layout.go;
	struct processor_key key = {t->run.h.pid, t->p};
	struct processor is = {};
	struct {
		u64 next, freed;
		s32 free_count;
	} lists;

	// runnext and gFree are adjacent in a P, so one read gets both.
	if (!key.p || bpf_probe_read_user(&lists, sizeof(lists), (void *)key.p + go->p_runnext))
		return 0;

	struct processor *was = bpf_map_lookup_elem(&processors, &key);

	is.tail = read_user_word(key.p + go->p_runqhead) >> 32;
	is.next = lists.next;
	is.freed = lists.freed;
	is.free_count = lists.free_count;
	if (was && !moved && was->tail == is.tail && was->next == is.next)
		return 0;
	is.freed_id = is.freed ? read_user_word(is.freed + go->g_goid) : 0;

	is.resumed = list ? list->paused_until : 0;
	if (!was || !list || was->resumed != is.resumed) {
		bpf_map_update_elem(&processors, &key, &is, BPF_ANY);
		if (!list)
			bpf_map_update_elem(&watch_lists, &t->run.h.pid, &no_goroutines, BPF_ANY);
		return 0;
	}
	if (is.freed != was->freed || is.freed_id != was->freed_id)
		report_exits(t, list, was, is.freed, is.free_count, now);

	// The run queue is a ring, which still holds the entries that have been taken from it.
	u32 at = is.tail - was->tail <= MAX_NEW ? was->tail : is.tail - MAX_NEW;

	for (int i = 0; i < MAX_NEW && at != is.tail; i++, at++) {
		u64 g = read_user_word(key.p + go->p_runq + 8 * (at % RUNQ_SIZE));

		if (g != was->next) // the old runnext, pushed into the ring, is watched already
			watch_goroutine(g, t->looked);
	}
	if (is.next != was->next) {
		watch_goroutine(is.next, now);
		if (is.next && t->g && has_p)
			report_readied(t, is.next, now);
	}
	*was = is;
	return list->used != 0;
}

// Checks every queued goroutine. Within scan_processor, this would take too much of the stack.
__noinline int check_queued(u64 now)
{
	FIND_WATCH_LIST(task, t, list);
	u64 used = list ? list->used : 0;

	for (int i = 0; i < MAX_QUEUED && used; i++, used &= used - 1)
		check_goroutine(lowest_bit(used), now);
	return 0;
}
