// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Takes a stack. A Go program's is its chain of frame pointers. Any other may have
// none, so its registers and the top of its stack go to user space, to be unwound there.
#pragma once

#include "../goruntime.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#if defined(__TARGET_ARCH_x86)
struct pt_regs___stack {
	unsigned long ip, sp, ax, bx;
};
#define PROGRAM_COUNTER(r) FIELD((struct pt_regs___stack *)(r), ip)
#define LINK_REGISTER(r) 0
#define FIRST_ARGUMENT(r) FIELD(r, di)
#define SECOND_ARGUMENT(r) FIELD(r, si)
#define GO_SECOND_ARGUMENT(r) FIELD((struct pt_regs___stack *)(r), bx)
#else
struct pt_regs___stack {
	u64 pc, sp;
};
#define PROGRAM_COUNTER(r) FIELD((struct pt_regs___stack *)(r), pc)
#define LINK_REGISTER(r) FIELD(r, regs[30])
#define FIRST_ARGUMENT(r) FIELD(r, regs[0])
#define SECOND_ARGUMENT(r) FIELD(r, regs[1])
#define GO_SECOND_ARGUMENT(r) FIELD(r, regs[1])
#endif
#define STACK_POINTER(r) FIELD((struct pt_regs___stack *)(r), sp)

struct mm_struct___stack {
	unsigned long start_stack;
};
struct task_struct___stack {
	struct {
		struct {
			unsigned long sig[1];
		} signal;
	} pending;
};
#pragma clang attribute pop

#define USER_STACK 256 // a flag of bpf_get_stack
#define PAGE 4096
#define KERNEL_DEPTH 48
#define CHAIN_DEPTH 127
#define MIN_COPY 256
#define MAX_COPY 65536

// The first four are in the order of profile.Kind, and internal/kernel/sampler has the rest.
enum kind { ON_CPU, BLOCKED, FAULTED, ALLOCATED, WAKING, ENDED, KINDS };

enum sample_flags { SAMPLE_GO = 1, SAMPLE_PARKED = 2 };

// A copy of the top of the user stack follows the sample.
struct sample {
	u8 kind, flags;
	u8 kernel_depth, chain_depth;
	u32 copied;
	u32 pid, tid;
	// weight is how many events or bytes the sample stands for. For WAKING, it is the woken
	// tid.
	u64 time, weight, goroutine;
	// image is where the main stack begins, which tells a process's program from the next after
	// exec.
	u64 image, started;
	u64 pc, sp, fp, lr;
	u8 comm[16];
	u64 kernel[KERNEL_DEPTH];
	u64 chain[CHAIN_DEPTH];
};

struct tally {
	u64 hooks, interrupts, breakpoints;
	u64 ns, lost;
	struct odds odds[KINDS];
};

const volatile u32 stacks_per_second;
const volatile u32 max_copied;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 21);
} samples SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct tally);
} tallies SEC(".maps");

static __always_inline struct tally *this_tally(void)
{
	u32 zero = 0;

	return bpf_map_lookup_elem(&tallies, &zero);
}

// Decides whether to sample an event. Returns 0 for no, or else how many events this one stands
// for. The odds are set before the draw, so the weights are right on average however the odds
// change.
static __always_inline u32 draw(struct odds *o, u64 now, u32 allowance)
{
	u64 age = elapsed(o->since, now);

	if (age > SECOND) {
		o->one_in = age < 2 * SECOND ? o->seen / allowance : 0;
		o->since = now;
		o->seen = o->taken = 0;
	}
	o->seen++;

	u32 one_in = o->one_in ?: 1;

	if (one_in > 1 && bpf_get_prandom_u32() % one_in)
		return 0;
	if (++o->taken > allowance) {
		o->taken = allowance - allowance / 4;
		o->one_in = 2 * one_in;
	}
	return one_in;
}

static __always_inline void submit(void *record)
{
	bool filling = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) > ring_bytes / 4;

	bpf_ringbuf_submit(record, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline u64 image_of(struct task_struct *task)
{
	struct mm_struct___stack *mm = (void *)FIELD(task, mm);

	return BPF_CORE_READ(mm, start_stack);
}

// Returns how many bytes of a stack can be read. A copy that meets a missing page fails as a whole.
__noinline u32 readable(u64 sp)
{
	u64 end = sp;
	u8 byte;

	for (int i = 0; i <= MAX_COPY / PAGE && end - sp < max_copied; i++) {
		if (bpf_probe_read_user(&byte, 1, (void *)end))
			break;
		end = (end | (PAGE - 1)) + 1;
	}
	return end - sp;
}

static __always_inline struct sample *reserve_with(u64 sp, u64 size, const u64 room)
{
	struct sample *s = bpf_ringbuf_reserve(&samples, sizeof(*s) + room, 0);

	if (!s)
		return NULL;
	// Older verifiers need the bound checked on the very register that is used.
	barrier_var(size);
	if (size > room)
		size = room;
	s->copied = size && !bpf_probe_read_user(s + 1, size, (void *)sp) ? size : 0;
	return s;
}

// Reserves the smallest of a few sizes, since a reservation's size must be a constant.
static __always_inline struct sample *reserve_sample(u64 sp, u64 size)
{
	if (size <= MIN_COPY)
		return reserve_with(sp, size, MIN_COPY);
	if (size <= MAX_COPY / 8)
		return reserve_with(sp, size, MAX_COPY / 8);
	if (size <= MAX_COPY / 4)
		return reserve_with(sp, size, MAX_COPY / 4);
	if (size <= MAX_COPY / 2)
		return reserve_with(sp, size, MAX_COPY / 2);
	return reserve_with(sp, size, MAX_COPY);
}

static __always_inline void begin_sample(struct sample *s, struct thread *t,
					 struct task_struct *task, u8 kind, u64 time, u64 weight)
{
	s->kind = kind;
	s->flags = t->language == LANGUAGE_GO ? SAMPLE_GO : 0;
	s->kernel_depth = s->chain_depth = 0;
	s->pid = t->run.h.pid;
	s->tid = t->run.h.tid;
	s->time = time;
	s->weight = weight;
	s->image = image_of(task);
	s->started = FIELD(task, group_leader, start_time);
	bpf_get_current_comm(s->comm, sizeof(s->comm));
}

static __always_inline u64 goroutine_of(struct thread *t, struct pt_regs *regs, bool may_read)
{
	if (t->language != LANGUAGE_GO || !t->m)
		return 0;
	if (!may_read)
		return GO_G_REGISTER(regs) == t->g ? t->goid : 0;

	u64 g = read_user_word(t->m + t->layout.go.m_curg);

	return g ? read_user_word(g + t->layout.go.g_goid) : 0;
}

// Takes the current task's stack. A time of 0 means now.
static __always_inline bool take_stack(void *ctx, struct tally *tally, struct thread *t, u8 kind,
				       u64 time, u64 weight)
{
	struct task_struct *task = current_task();
	struct pt_regs *regs = user_regs(task);
	// ON_CPU and WAKING come in interrupts, where some kernels cannot safely read user memory.
	// The kernel's own stack walk is safe there on every release.
	bool may_read = read_memory_at_ticks || (kind != ON_CPU && kind != WAKING);
	bool chained = t->language == LANGUAGE_GO || !may_read;
	u64 now = bpf_ktime_get_ns(), sp = STACK_POINTER(regs), size = may_read ? 8 : 0;

	if (!chained) {
		size = readable(sp);
		if (size > max_copied)
			size = max_copied;
	}

	struct sample *s = reserve_sample(sp, size);
	long bytes;

	if (!s) {
		tally->lost++;
		return false;
	}
	begin_sample(s, t, task, kind, time ?: now, weight);
	s->goroutine = goroutine_of(t, regs, may_read);
	s->pc = PROGRAM_COUNTER(regs);
	s->sp = sp;
	s->fp = FRAME_POINTER(regs);
	s->lr = LINK_REGISTER(regs);
	if (kind != ALLOCATED && (bytes = bpf_get_stack(ctx, s->kernel, sizeof(s->kernel), 0)) > 0)
		s->kernel_depth = (u64)bytes / 8;
	if (chained && (bytes = bpf_get_stack(ctx, s->chain, sizeof(s->chain), USER_STACK)) > 0)
		s->chain_depth = (u64)bytes / 8;
	submit(s);
	tally->ns += elapsed(now, bpf_ktime_get_ns());
	return true;
}
