// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The self-test: one thread of the collector sleeps, and this says what the probes would.
#include "core_fixes.h"
#include "numbers.h"

struct testimony {
	u64 time;
	s64 nr;
	u32 pid, tid;
};

struct testimony testimony;
u32 witness; // in the kernel's own numbering
volatile s64 nap_syscall;

SEC("raw_tp")
int call_witness(void *ctx)
{
	witness = bpf_get_current_pid_tgid();
	testimony.time = 0;
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_witness, bool preempt, struct task_struct *prev)
{
	if (!witness || prev->pid != witness || preempt || !sleep_state(prev))
		return 0;
	// After a long call, Go may put the thread to sleep again before it can look.
	if (testimony.time && testimony.nr == nap_syscall)
		return 0;
	testimony.pid = pid_of(prev);
	testimony.tid = collector_number((u64)BPF_CORE_READ(prev, thread_pid));
	testimony.nr = syscall_of(prev, user_regs(prev));
	testimony.time = bpf_ktime_get_ns();
	return 0;
}
