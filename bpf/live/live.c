// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// One live probe. internal/kernel/liveprobe loads a copy for each, with the programs that it needs.
#include "function.h"

// With no closing event, what is timed is the gap between one thread's hits.
const volatile bool times_gaps;
const volatile s64 syscall_number;

// How many events each thread has opened and not closed.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, u64);
	__type(value, u64);
} depths SEC(".maps");

static __always_inline int open_event(bool wanted, void *registers, u32 layout)
{
	struct tally *tally = admit(wanted);

	if (!tally)
		return 0;

	struct frame frame = {bpf_get_current_pid_tgid(), 1};

	if (times_gaps) {
		if (bpf_map_lookup_elem(&calls, &frame))
			end(tally, &frame, bpf_ktime_get_ns());
	} else {
		u64 *depth = bpf_map_lookup_elem(&depths, &frame.owner);

		if (depth)
			frame.depth = ++*depth;
		else
			bpf_map_update_elem(&depths, &frame.owner, &frame.depth, BPF_ANY);
	}
	begin(tally, &frame, 0, registers, layout);
	return 0;
}

static __always_inline int close_event(bool wanted)
{
	struct tally *tally = admit(wanted);

	if (!tally)
		return 0;

	u64 now = bpf_ktime_get_ns();
	struct frame frame = {bpf_get_current_pid_tgid(), 0};
	u64 *depth = bpf_map_lookup_elem(&depths, &frame.owner);

	if (depth && *depth)
		frame.depth = (*depth)--;
	end(tally, &frame, now);
	return 0;
}

// These two programs serve as uprobes, kprobes, fentry and fexit, and raw tracepoints. They read
// their context only through a helper, so the loader may give them any type.
SEC("kprobe")
int on_open(void *context)
{
	return open_event(true, context, 0);
}

SEC("kprobe")
int on_close(void *context)
{
	return close_event(true);
}

// Each site of a USDT probe has its own layout of arguments, whose index is the cookie.
SEC("uprobe")
int on_marker(void *context)
{
	return open_event(true, context, bpf_get_attach_cookie(context));
}

// For a site that is probed only to raise its semaphore. Its hits still count against the budget.
SEC("uprobe")
int on_enabler(void *context)
{
	admit(true);
	return 0;
}

SEC("raw_tp")
int on_syscall(u64 *arguments)
{
	return open_event(arguments[1] == syscall_number, (void *)arguments[0], 0);
}

SEC("raw_tp")
int on_syscall_done(u64 *arguments)
{
	struct pt_regs *regs = (void *)arguments[0];

#if defined(__TARGET_ARCH_x86)
	return close_event(BPF_CORE_READ(regs, orig_ax) == syscall_number);
#else
	return close_event(BPF_CORE_READ(regs, syscallno) == syscall_number);
#endif
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
