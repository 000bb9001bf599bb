// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Times a function of the process. A call is known by where its frame lies, which
// holds through recursion, unwinding and coroutines that change threads.
#pragma once

#include "calls.h"

// The roles that an instruction can have in the function, as bits of its uprobe's cookie.
enum { ENTRY = 1, RETURN = 2, RESTART = 4, RESUME = 8 };

const volatile bool in_go, watches_callers;

// Return addresses, and whether each has a uprobe yet.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, u64);
	__type(value, u8);
} callers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 1024);
	__type(value, u64);
} new_callers SEC(".maps");

static __always_inline u64 user_word(u64 address)
{
	u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

#if defined(__TARGET_ARCH_x86)
#define PC(regs) ((regs)->ip)
#define GOROUTINE(regs) ((regs)->r14)
#define RETURN_ADDRESS(regs) user_word((regs)->sp)
#define POPPED_BY_RETURN 8
#else
#define PC(regs) ((regs)->pc)
#define GOROUTINE(r) ((r)->regs[28])
#define RETURN_ADDRESS(r) ((r)->regs[30])
#define POPPED_BY_RETURN 0
#endif

// Identifies a frame by its goroutine and its distance from the top of the stack, which holds when
// the stack grows and moves. A g begins with its stack's bounds.
static __always_inline bool on_goroutine(u64 g, u64 sp, struct frame *frame)
{
	u64 stack[2];

	if (bpf_probe_read_user(stack, sizeof(stack), (void *)g) || sp < stack[0] || sp >= stack[1])
		return false;
	*frame = (struct frame){g, stack[1] - sp};
	return true;
}

static __always_inline void find_frame(struct pt_regs *regs, u64 sp, struct frame *frame)
{
	*frame = (struct frame){0, sp};
	if (!in_go || on_goroutine(GOROUTINE(regs), sp, frame))
		return;
#if defined(__TARGET_ARCH_x86)
	// Assembly may use r14 for something else, so find the g in thread-local storage.
	struct task_struct *task = (void *)bpf_get_current_task();

	on_goroutine(user_word(BPF_CORE_READ(task, thread.fsbase) - 8), sp, frame);
#endif
}

// Returns a return address if it has a uprobe. Otherwise asks user space for one, and returns 0: a
// return that was missed must not be confused with a later arrival at that address.
static __always_inline u64 watched_caller(u64 address)
{
	u8 no = false, *watched = bpf_map_lookup_elem(&callers, &address);

	if (!watched && !bpf_map_update_elem(&callers, &address, &no, BPF_NOEXIST))
		bpf_map_push_elem(&new_callers, &address, 0);
	return watched && *watched ? address : 0;
}

SEC("uprobe")
int on_instruction(struct pt_regs *regs)
{
	u64 now = bpf_ktime_get_ns(), roles = bpf_get_attach_cookie(regs);
	struct tally *tally = admit(true);
	struct frame frame;
	struct call *call;

	if (!tally)
		return 0;
	if (roles & RESUME) {
		find_frame(regs, regs->sp - POPPED_BY_RETURN, &frame);
		call = bpf_map_lookup_elem(&calls, &frame);
		if (call && call->resumes_at == PC(regs))
			end(tally, &frame, now);
		return 0;
	}
	find_frame(regs, regs->sp, &frame);
	if (roles & ENTRY) {
		call = bpf_map_lookup_elem(&calls, &frame);
		if (call && call->restarting)
			call->restarting = false;
		else
			begin(tally, &frame,
			      watches_callers ? watched_caller(RETURN_ADDRESS(regs)) : 0, regs, 0);
	}
	// Go jumps back to the entry after growing the stack or being preempted, and so
	// may a loop. That is no new call.
	if (roles & RESTART) {
		struct call earlier = {.restarting = true};

		call = bpf_map_lookup_elem(&calls, &frame);
		if (call)
			call->restarting = true;
		else
			bpf_map_update_elem(&calls, &frame, &earlier, BPF_ANY);
	}
	if (roles & RETURN)
		end(tally, &frame, now);
	return 0;
}
