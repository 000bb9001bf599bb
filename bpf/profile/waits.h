// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Waits. A stack can be read only as its wait begins, when nobody knows how long that will
// be, so waits are sampled at random, and a second record tells how each ended.
//
// A goroutine waits without its thread. The timeline's probes note the one that last parked
// on each thread, and its stack does not change until it runs again.
#pragma once

#include "stacks.h"

enum outcome { WOKEN, KILLED, UNSEEN };

struct ending {
	u8 kind, outcome;
	u32 pid, tid;
	u64 goroutine;
	u64 since, until;
	u8 waker[16];
};

struct park_key {
	u64 pid, g;
};

struct parked {
	u64 id, since;
	u64 seen; // when it was last found in this wait
	u64 stack_size;
	u8 switches;
};

#define RECENT 8

// The goroutines of a process that parked most recently.
struct recent {
	u64 g[RECENT];
	u32 next;
};

#define G_SYSCALL 3

const volatile bool dense;

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct park_key);
	__type(value, struct parked);
} parks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, u32); // pid
	__type(value, struct recent);
} recents SEC(".maps");

static const struct recent none_parked;

// Draws twice, for the thread and for the CPU, so that a thread that waits often leaves room for
// one that waits rarely.
static __always_inline u64 draw_wait(struct tally *tally, struct thread *t, u64 now)
{
	u64 weight = draw(&t->profiler.odds, now, (stacks_per_second + 1) / 2);

	return weight ? weight * draw(&tally->odds[BLOCKED], now, stacks_per_second) : 0;
}

static __always_inline void emit_ending(struct tally *tally, struct ending *e)
{
	e->kind = ENDED;
	if (bpf_ringbuf_output(&samples, e, sizeof(*e), BPF_RB_NO_WAKEUP))
		tally->lost++;
}

// A g begins with its stack's bounds.
static __always_inline u64 stack_size(u64 g)
{
	return read_user_word(g + 8) - read_user_word(g);
}

// Whether a goroutine has stopped running more often than can be accounted for, and so may have
// waited somewhere else. Each growth of its stack counts as a stop, and before Go 1.26 so does each
// syscall.
static __always_inline bool has_waited_unseen(struct thread *t, struct parked *p,
					      struct g_state *state, u64 g, u8 switches)
{
	u64 size = stack_size(g);
	u32 known = state->status != G_RUNNING && state->status != G_SYSCALL;

	if (size > p->stack_size)
		known += lowest_bit(size) - lowest_bit(p->stack_size);
	if (t->layout.go.counts_syscalls)
		known += dense ? state->status == G_SYSCALL : 6;
	return switches > known;
}

// Ends the sampled wait of a goroutine, if it has run since. until is the last look before it came
// to this thread. Returns whether the wait still lasts.
static __noinline bool end_park(struct tally *tally, struct thread *t, u64 g, u64 until)
{
	struct park_key key = {t->run.h.pid, g};
	struct parked *p = bpf_map_lookup_elem(&parks, &key);
	struct g_state state;

	if (!p)
		return false;
	fetch(&state, &t->layout.go, g);

	u8 since = switches_of(&state, &t->layout.go) - p->switches;
	struct ending e = {};

	if (state.id == p->id && !since && state.status == G_WAITING) {
		p->seen = t->looked;
		return true;
	}
	e.outcome = state.id != p->id || has_waited_unseen(t, p, &state, g, since) ? UNSEEN : WOKEN;
	e.pid = key.pid;
	e.goroutine = p->id;
	e.since = p->since;
	e.until = until > p->seen ? until : p->seen;
	if (!bpf_map_delete_elem(&parks, &key))
		emit_ending(tally, &e);
	return false;
}

// Takes the stack of a parked goroutine. It is global, so that the verifier walks its loop once.
__noinline int take_parked(u64 g, u64 weight)
{
	struct task_struct *task = current_task();
	struct thread *t = thread_of(task);
	struct tally *tally = this_tally();
	struct g_state state;
	u64 saved[7]; // runtime.gobuf

	if (!t || !tally)
		return 0;
	fetch(&state, &t->layout.go, g);

	u8 park = park_of(&state, &t->layout.go);
	struct park_key key = {t->run.h.pid, g};
	struct parked p = {};

	if (state.status != G_WAITING || park == PARK_UNKNOWN || park > PARK_CHANNEL ||
	    bpf_probe_read_user(saved, sizeof(saved), (void *)g + t->layout.go.g_sched_sp))
		return 0;
	p.id = state.id;
	p.since = p.seen = bpf_ktime_get_ns();
	p.stack_size = stack_size(g);
	p.switches = switches_of(&state, &t->layout.go);

	struct sample *s = reserve_with(0, 0, 0);

	if (!s) {
		tally->lost++;
		return 0;
	}
	begin_sample(s, t, task, BLOCKED, p.since, weight);
	s->flags |= SAMPLE_PARKED;
	s->goroutine = p.id;
	s->sp = saved[0];
	s->pc = s->chain[0] = saved[1];
	s->lr = 0;
	// Before Go 1.25 the frame pointer lay a word further, behind a link register of 0.
	s->fp = saved[5] ?: saved[6];

	u64 frame[2] = {s->fp};
	u32 depth = 1;

	for (; depth < CHAIN_DEPTH && frame[0]; depth++) {
		if (bpf_probe_read_user(frame, sizeof(frame), (void *)frame[0]))
			break;
		s->chain[depth] = frame[1];
	}
	s->chain_depth = depth;
	// Check again: another thread may have resumed the goroutine, or moved its stack.
	fetch(&state, &t->layout.go, g);
	if (state.status != G_WAITING || switches_of(&state, &t->layout.go) != p.switches ||
	    read_user_word(g + t->layout.go.g_sched_sp) != saved[0]) {
		bpf_ringbuf_discard(s, BPF_RB_NO_WAKEUP);
		return 0;
	}
	submit(s);
	bpf_map_update_elem(&parks, &key, &p, BPF_ANY);
	tally->ns += elapsed(p.since, bpf_ktime_get_ns());
	return 0;
}

static __always_inline void note_recent(struct thread *t, u64 g)
{
	struct recent *r = bpf_map_lookup_elem(&recents, &t->run.h.pid);

	if (!r)
		bpf_map_update_elem(&recents, &t->run.h.pid, &none_parked, BPF_ANY);
	if (r || (r = bpf_map_lookup_elem(&recents, &t->run.h.pid)))
		r->g[r->next++ & (RECENT - 1)] = g;
}

// A goroutine can go from one wait to the next between two looks, as an HTTP client does from
// dialling to awaiting its answer. So a thread that falls idle looks again at the goroutines that
// parked last. The function is global, so that the verifier walks it once.
__noinline int look_again(u32 slot)
{
	struct task_struct *task = current_task();
	struct thread *t = thread_of(task);
	struct tally *tally = this_tally();
	struct recent *r = t ? bpf_map_lookup_elem(&recents, &t->run.h.pid) : NULL;

	if (!t || !tally || !r)
		return 0;

	struct park_key key = {t->run.h.pid, r->g[slot & (RECENT - 1)]};

	if (!bpf_map_lookup_elem(&parks, &key) || end_park(tally, t, key.g, 0))
		return 0;

	u64 weight = draw_wait(tally, t, t->looked);

	return weight ? take_parked(key.g, weight) : 0;
}

static __always_inline void look_at_parks(struct tally *tally, struct thread *t)
{
	struct profiler_state *s = &t->profiler;
	u64 before = s->looked > t->wait.h.time ? s->looked : t->wait.h.time;
	bool parked = t->last_parked != s->parked || t->last_parked_switches != s->switches;

	s->looked = t->looked;
	if (t->g && (t->g != s->g || parked))
		end_park(tally, t, t->g, before);
	s->g = t->g;
	if (!parked)
		return;
	s->parked = t->last_parked;
	s->switches = t->last_parked_switches;
	if (end_park(tally, t, s->parked, before))
		return;

	u64 weight = draw_wait(tally, t, t->looked);

	if (!weight)
		return;
	take_parked(s->parked, weight);
	if (dense)
		note_recent(t, s->parked);
}
