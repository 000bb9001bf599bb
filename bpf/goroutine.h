// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Goroutines, with no uprobes.
//
// The kernel never sees Go switch goroutines. Whenever a probe fires on a thread
// of a Go program we look at which one it is running (m.curg). If that changed,
// the switch fell somewhere in the stretch since the last look, and the goroutine
// that left still says why it parked. A record gives the stretch, and what is
// known of who used it. Such a record is called a sighting.
#pragma once

#include "goqueue.h"
#include "gotimers.h"

// A goroutine that keeps its thread gets another record this often.
#define STAY_EVERY SECOND

// Where a look is made. At AT_IDLE the thread sleeps in a futex or in epoll, as Go's scheduler does
// when it has no work; AT_BLOCKING is for its other sleeps.
enum look { AT_SYSCALL, AT_READ, AT_TICK, AT_PREEMPTION, AT_BLOCKING, AT_IDLE };

// Finds the thread's m. In Go code a register holds the current g, but in C it may hold anything.
// The m that it leads to is accepted only if it names this thread, and then never changes.
static __always_inline bool find_m(struct thread *t, struct task_struct *task)
{
	u64 m = read_user_word(GO_G_REGISTER(user_regs(task)) + t->layout.go.g_m);

	if (!m || read_user_word(m + t->layout.go.m_procid) != t->own_tid)
		return false;
	t->m = m;
	t->mcall_slot = 0;
#if defined(__TARGET_ARCH_x86)
	// runtime.mcall pushes the goroutine that it takes off the thread as the
	// first word of the scheduler's stack.
	t->mcall_slot =
		read_user_word(read_user_word(m + t->layout.go.m_g0) + t->layout.go.g_sched_sp) - 8;
#endif
	return true;
}

// Whether an address is that of a g, given the state that was fetched from it. A g begins with its
// stack's bounds, which are a power of two apart. A dead g may have given up its stack.
static __always_inline bool is_goroutine(u64 g, struct g_state *state)
{
	u64 bounds[2];

	if (bpf_probe_read_user(bounds, sizeof(bounds), (void *)g))
		return false;

	u64 stack = bounds[1] - bounds[0];

	return bounds[1] ? stack >= 2048 && !(stack & (stack - 1)) : state->status == G_DEAD;
}

// Finds a goroutine that ran and parked between two looks, on a thread that is now idle.
static __always_inline bool find_passed(struct goroutine_record *r, struct g_state *state,
					struct thread *t, struct task_struct *task, u64 g)
{
	if (!g || g == t->g || g == t->quick_g)
		return false;
	fetch(state, &t->layout.go, g);

	u8 switches = switches_of(state, &t->layout.go);

	if (g == t->last_parked && switches == t->last_parked_switches)
		return false;
	t->last_parked = g;
	t->last_parked_switches = switches;
	if (!is_goroutine(g, state)) // the slot can hold a return address instead
		return false;
	describe_departed(r, t, task, g);
	note_park(t, r, g);
	if (r->park == PARK_DEAD) {
		struct watch_list *list = bpf_map_lookup_elem(&watch_lists, &t->run.h.pid);

		if (list && !is_new_exit(list, r->id))
			return false;
	}
	return r->id && r->park != PARK_UNKNOWN;
}

// Reports the goroutines that left the thread, came and went, or arrived, given that g runs now.
// Returns whether anything has changed.
static __noinline bool record_switches(struct thread *t, struct task_struct *task, u64 g, u64 now,
				       u8 look)
{
	struct goroutine_record *left = &t->departure, *came = &t->arrival;
	struct g_state *state = &t->fetched;
	u64 parked = !g && t->mcall_slot ? read_user_word(t->mcall_slot) : 0;

	came->h.time = now;

	bool passed = find_passed(came, state, t, task, parked);

	if (g == t->g && !passed)
		return false;
	left->h = header_of(t, RECORD_GOROUTINE, now);
	left->h.duration = elapsed(t->looked, now);
	came->h = left->h;
	if (g) {
		fetch(state, &t->layout.go, g);
		describe(came, state, &t->layout.go, task, g);
		if (look <= AT_READ && t->layout.go.counts_syscalls)
			came->switches--;
	}

	// Three cases show at which end of the stretch a switch fell. A goroutine that is back from
	// a socket retries its read at once. One that finds a socket empty parks at once.
	// Preemption follows the return from a signal.
	bool came_promptly = g && look == AT_READ && came->park == PARK_NETWORK;
	bool left_promptly = true;

	if (t->g) {
		fetch(state, &t->layout.go, t->g);
		describe_departed(left, t, task, t->g);
		if (left->id != t->goid) {
			left->id = t->goid;
			left->park = PARK_DEAD;
		}
		if (t->empty_socket && left->park != PARK_DEAD && left->park != PARK_SLEEP &&
		    left->park != PARK_LOCK && left->park != PARK_CHANNEL) {
			left->park = PARK_NETWORK;
			left->object = t->empty_socket;
			left->h.flags = t->was_full ? SIGHTING_SENDING : 0;
		}
		left_promptly = left->park == PARK_NETWORK || left->park == PARK_RUNNABLE;
		emit_sighting(left, GOROUTINE_LEFT, left_promptly,
			      !left_promptly && !passed && (!g || came_promptly));
		note_park(t, left, t->g);
		if (left->park == PARK_RUNNABLE && t->unscanned_until < now &&
		    !sheds_go_queues) // it may be in the global queue, which is not scanned
			watch_goroutine(t->g, now);
		if (!passed) {
			t->last_parked = t->g;
			t->last_parked_switches = left->switches;
		}
	}
	if (passed)
		emit_sighting(came, GOROUTINE_PASSED, false, left_promptly && !t->g);
	else if (g)
		emit_sighting(came, GOROUTINE_ARRIVED, came_promptly,
			      left_promptly && !came_promptly);
	if (g == t->quick_g)
		t->quick_g = 0;
	t->g = g;
	t->goid = g ? came->id : 0;
	t->sighted = now;
	return true;
}

// Records any change of the current thread's goroutine since the last look.
__noinline int look_at_goroutine(u64 now, u32 look)
{
	FIND_THREAD(task, t);

	if (!t || !t->layout.go.g_goid)
		return 0;
	if (!t->m) {
		if (!find_m(t, task))
			return 0;
		if (t->looked < t->since)
			t->looked = t->since;
	}

	// m.p lies a few words after m.curg.
	u64 *m = t->m_words;
	bool moved = false;

	if (bpf_probe_read_user(m, sizeof(t->m_words), (void *)t->m + t->layout.go.m_curg))
		return 0;

	u64 g = m[0], p = m[(t->layout.go.m_p - t->layout.go.m_curg) / 8u & 7];

	if (g && g == t->g && read_user_word(g + t->layout.go.g_goid) != t->goid)
		record_switches(t, task, 0, now,
				look); // a new goroutine has reused the old one's g
	if (!g || g != t->g)
		moved = record_switches(t, task, g, now, look);
	if (g && elapsed(t->sighted, now) > STAY_EVERY) {
		struct goroutine_record *r = begin_sighting(t, now);

		r->id = t->goid;
		emit_sighting(r, GOROUTINE_STAYS, false, false);
		t->sighted = now;
	}
	// Remember the last P: a thread gives its P up before it sleeps, and so before the look at
	// the switch.
	if (p) {
		t->p = p;
		t->is_sysmon = false;
	}
	if (!sheds_go_queues && t->unscanned_until < now && (moved || (g && look <= AT_TICK)) &&
	    scan_processor(now, moved, !!p))
		check_queued(now);
	for (int i = 0; i < MAX_NOTED && t->noted_count; i++)
		watch_noted(now);
	if (!t->resumed)
		t->resumed = t->since;
	if (look == AT_IDLE || moved)
		add_activity(t, look == AT_IDLE ? IDLE_ACTIVITY : SWITCH_ACTIVITY, now);
	if (now >= t->sweep_at || (look == AT_IDLE && is_calm(t, now)))
		sweep(t, now);
	if (look == AT_IDLE)
		t->resumed = 0;
	t->looked = now;
	if (look <= AT_READ)
		t->empty_socket = 0;
	return 0;
}
