// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Java's virtual threads, with no uprobes.
//
// The JVM mounts a virtual thread on a carrier thread unseen, as Go switches goroutines. So each
// look at a carrier reads which one is mounted, and a change is reported as goroutine.h reports
// one, with Java's id for the virtual thread. Why a virtual thread left is not known.
#pragma once

#include "goroutine.h"
#include "program.h"

// Java numbers its threads from 1, so anything larger was read from an object that has moved.
#define MAX_JAVA_THREAD_ID (1ULL << 48)

// What user space has found in each JVM that has a carrier.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct program_key);
	__type(value, struct jvm_layout);
} jvms SEC(".maps");

// Two adjacent fields of a java.lang.Thread. eetop is its JavaThread, or 0 for a virtual thread.
struct thread_object {
	u64 eetop, id;
};

// Carriers are the workers of a ForkJoinPool, and the JVM gives the kernel their names. name is in
// the kernel's memory.
static __always_inline void notice_carrier(struct thread *t, const char *name)
{
	union {
		char text[16];
		u64 words[2];
	} got = {}, pool = {"ForkJoinPool-"};

	bpf_probe_read_kernel(&got, sizeof("ForkJoinPool-") - 1, name);
	t->is_carrier =
		!no_timeline && !((got.words[0] ^ pool.words[0]) | (got.words[1] ^ pool.words[1]));
}

// Reads the Thread that an OopHandle refers to. Returns false if its page is not mapped.
static __always_inline bool read_thread_object(struct thread_object *object, struct jvm_layout *jvm,
					       u64 handle)
{
	u64 oop = read_user_word(handle);

	// Generational ZGC keeps a colour below the address. On x86 the colour says how far below.
#if defined(__TARGET_ARCH_x86)
	if (jvm->is_colored)
		oop >>= 13 + (lowest_bit(oop >> 12) & 3);
#else
	if (jvm->is_colored)
		oop >>= 16;
#endif
	return !bpf_probe_read_user(object, sizeof(*object), (void *)oop + jvm->eetop);
}

// Finds the current thread's JavaThread, which is accepted only if it names this thread.
static __always_inline bool find_java_thread(struct thread *t, struct task_struct *task, u64 now)
{
	struct carrier *c = &t->carrier;
	struct program_key program = program_of(t, task);
	struct jvm_layout *jvm = bpf_map_lookup_elem(&jvms, &program);
	struct thread_object own;

	if (!jvm) {
		t->is_carrier = ask_about_program(t, task, ABOUT_JVM, now);
		return false;
	}
	c->jvm = *jvm;

	u64 thread = jvm->vthread ? read_user_word(THREAD_POINTER(task) + jvm->java_thread) : 0;

	if (!thread || (u32)read_user_word(read_user_word(thread + jvm->osthread) +
					   jvm->osthread_id) != t->own_tid) {
		t->is_carrier = false;
		return false;
	}
	// The garbage collector may be moving the object, so the next look tries again.
	if (!read_thread_object(&own, &c->jvm, read_user_word(thread + c->jvm.thread_obj)) ||
	    own.eetop != thread)
		return false;
	c->own_id = own.id;
	c->vthread = read_user_word(thread + c->jvm.vthread);
	c->java_thread = thread;
	return true;
}

// Returns the id of the Thread that the carrier runs, which may be its own, or 0 if it is not
// known.
static __always_inline u64 current_java_id(struct carrier *c)
{
	struct thread_object current;

	if (c->jvm.monitor_owner_id)
		return read_user_word(c->java_thread + c->jvm.monitor_owner_id);
	if (!read_thread_object(&current, &c->jvm, c->vthread))
		return 0;
	return !current.eetop || current.eetop == c->java_thread ? current.id : 0;
}

static __always_inline void emit_virtual_thread(struct thread *t, u8 sighting, u64 id, u64 from,
						u64 now)
{
	struct goroutine_record *r = begin_sighting(t, now);

	r->h.duration = elapsed(from, now);
	r->id = id;
	r->object = r->park = r->switches = 0;
	emit_sighting(r, sighting, false, false);
	t->sighted = now;
}

// Records any change of the current thread's virtual thread since the last look.
__noinline int look_at_carrier(u64 now)
{
	FIND_THREAD(task, t);

	if (!t || (!t->carrier.java_thread && !find_java_thread(t, task, now)))
		return 0;

	struct carrier *c = &t->carrier;
	u64 id = current_java_id(c), from = t->looked;

	if (!id || id > MAX_JAVA_THREAD_ID)
		return 0;
	if (id == c->own_id)
		id = 0;
	if (!c->looked)
		from = t->since;
	else if (t->dozed > c->looked) // it has left its CPU with no look
		from = c->looked;
	if (id != c->mounted) {
		if (c->mounted)
			emit_virtual_thread(t, GOROUTINE_LEFT, c->mounted, from, now);
		if (id)
			emit_virtual_thread(t, GOROUTINE_ARRIVED, id, from, now);
		c->mounted = id;
	} else if (id && elapsed(t->sighted, now) > STAY_EVERY) {
		emit_virtual_thread(t, GOROUTINE_STAYS, id, now, now);
	}
	t->looked = c->looked = now;
	return 0;
}
