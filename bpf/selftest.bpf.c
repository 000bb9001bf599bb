// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The self-test: one thread of the collector sleeps, and this reports what the probes see of it.
#include "core_fixes.h"
#include "numbers.h"

struct self_test_result {
	u64 time;
	s64 nr;
	u32 pid, tid;
};

struct self_test_result self_test_result;
u32 self_test_tid; // the sleeping thread, in the kernel's own numbering
volatile s64 sleep_syscall;

SEC("raw_tp")
int arm_self_test(void *ctx)
{
	self_test_tid = bpf_get_current_pid_tgid();
	self_test_result.time = 0;
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_self_test, bool preempt, struct task_struct *prev)
{
	if (!self_test_tid || prev->pid != self_test_tid || preempt || !sleep_state(prev))
		return 0;
	// Keep the first result: after a long call, Go may put the thread to sleep again before the
	// result is read.
	if (self_test_result.time && self_test_result.nr == sleep_syscall)
		return 0;
	self_test_result.pid = pid_of(prev);
	self_test_result.tid = collector_number((u64)BPF_CORE_READ(prev, thread_pid));
	self_test_result.nr = syscall_of(prev, user_regs(prev));
	self_test_result.time = bpf_ktime_get_ns();
	return 0;
}
