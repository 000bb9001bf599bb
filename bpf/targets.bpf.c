// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Which tasks are watched. Part of the scheduler group.
#include "carrier.h"
#include "doze.h"

#define MAX_ANCESTORS 32

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 65536);
	__type(key, u32);
	__type(value, u8);
} target_pids SEC(".maps");

struct executable {
	char name[64];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 256);
	__type(key, struct executable);
	__type(value, u8);
} target_executables SEC(".maps");

static __always_inline bool is_target_pid(u32 pid)
{
	return bpf_map_lookup_elem(&target_pids, &pid);
}

// Matches the file's own name, and the name that it was started by, which
// differs for a script or a symbolic link.
__noinline int is_target_executable(u64 task_address)
{
	struct task_struct *task = (void *)task_address;
	struct executable file = {}, comm = {};

	if (!watch_executables)
		return false;
	bpf_probe_read_kernel_str(file.name, sizeof(file.name),
				  BPF_CORE_READ(task, mm, exe_file, f_path.dentry, d_name.name));
	bpf_core_read_str(comm.name, sizeof(task->comm), &task->comm);
	return bpf_map_lookup_elem(&target_executables, &file) ||
	       bpf_map_lookup_elem(&target_executables, &comm);
}

__noinline int descends_from_target(u64 task_address)
{
	struct task_struct *task = (void *)task_address;

	for (int i = 0; i < MAX_ANCESTORS; i++) {
		task = BPF_CORE_READ(task, group_leader);

		u32 pid = pid_of(task);

		if (!pid)
			break;
		if (is_target_pid(pid) || is_target_executable((u64)task))
			return true;
		task = BPF_CORE_READ(task, real_parent);
	}
	return false;
}

// Starts watching a task. The collector never watches itself: its own work would make more records.
static __always_inline struct thread *watch(struct task_struct *task)
{
	u32 pid = pid_of(task);

	if (!pid || pid == collector_pid || task->flags & PF_KTHREAD)
		return NULL;

	struct thread *t = make_thread(task);

	if (!t) {
		struct cpu *cpu = this_cpu();

		if (cpu)
			cpu->unwatched++;
		return NULL;
	}
	t->run.h.type = RECORD_RUN;
	t->wait.h.type = RECORD_WAIT;
	t->utime = task->utime;
	t->stime = task->stime;
	t->minor_faults = task->min_flt;
	t->major_faults = task->maj_flt;
	t->fault_cost = FIRST_FAULT_COST;
	learn_identity(t, task);
	if (counting) {
		t->tally.watched = bpf_ktime_get_ns();
		t->tally.idle = 0;
		note_name(t, task);
	}
	return t;
}

SEC("tp_btf/sched_process_fork")
int PROBE(SCHEDULER, on_fork, struct task_struct *parent, struct task_struct *child)
{
	if (!watch_node && !thread_of(parent) &&
	    !(is_target_pid(collector_pid) && pid_of(parent) == collector_pid))
		return 0;

	struct thread *t = watch(child);
	u64 now = bpf_ktime_get_ns();

	if (!t)
		return 0;

	struct thread *forker = thread_of(parent);

	if (forker)
		t->family = forker->family;
	if (counting)
		inherit_owner(t, child, forker);
	// A new thread is announced with its first run, by when it usually has its name.
	if (child->pid == child->tgid)
		announce(t, child, now, 0);
	begin_wait(t, now, WAIT_PREEMPTED);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int PROBE(SCHEDULER, on_exec, struct task_struct *task)
{
	struct thread *t = thread_of(task);
	bool fresh = !t;

	if (fresh && (watch_node || is_target_executable((u64)BPF_CORE_READ(task, group_leader))))
		t = watch(task);
	if (!t)
		return 0;

	struct cpu *cpu = this_cpu();

	if (cpu)
		cpu->muted = 0;
	set_busy(t);

	u64 now = bpf_ktime_get_ns();

	if (!fresh && t->phase == RUNNING)
		end_run(t, task, now, NO_TICK);
	learn_identity(t, task);
	if (counting) {
		assign_owner(t, (u64)BPF_CORE_READ(task, group_leader), take_owner_slot());
		note_name(t, task);
	}

	struct process_key process = process_of(t, task);

	bpf_map_delete_elem(&contexts, &process);
	announce(t, task, now, TASK_EXEC);
	begin_run(t, now);
	clear_busy(t);
	return 0;
}

#if defined(FALLBACK)
// Frees a thread's state, before the kernel can give the task's memory to another task.
SEC("tp_btf/sched_process_free")
int BPF_PROG(reap_thread, struct task_struct *task)
{
	drop_thread(task);
	return 0;
}
#endif

// The new name is not in place yet, so it is announced with the thread's next run.
SEC("tp_btf/task_rename")
int PROBE(SCHEDULER, on_rename, struct task_struct *task, const char *name)
{
	struct thread *t = thread_of(task);

	if (!t)
		return 0;
	t->announced = 0;
	notice_carrier(t, name);
	return 0;
}

// Starts watching the targets that already exist. The other probes leave a thread alone until it
// has a phase, and repair the phase if a switch raced with this program.
SEC("iter/task")
int adopt(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task || !task->mm)
		return 0;

	struct thread *known = thread_of(task);

	if (known && known->phase)
		return 0;
	// The task may have been forked from a target while the probes were detached.
	if (!known && !watch_node && !thread_of(task->group_leader) &&
	    !thread_of(task->real_parent) &&
	    !descends_from_target((u64)BPF_CORE_READ(task, group_leader)))
		return 0;

	struct thread *t = watch(task);
	u64 now = bpf_ktime_get_ns();

	if (!t)
		return 0;
	if (counting)
		assign_owner(t, (u64)BPF_CORE_READ(task, group_leader), true);
	announce(t, task, now, 0);
	notice_carrier(t, task->comm);
	if (task->pid == task->tgid && !no_timeline)
		ask_user_space(t, task, ABOUT_CONTEXT);
	if (is_on_cpu(task))
		begin_run(t, now);
	else if (sleep_state(task))
		begin_blocked(t, task, now, false);
	else if (is_throttled(task))
		begin_throttled(t, task, now);
	else
		begin_wait(t, now, WAIT_PREEMPTED | WAIT_INHERITED);
	return 0;
}

// Runs while the probes are detached, and resets each thread so that adopt starts it afresh.
SEC("iter/task")
int reset_thread(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *t = task ? thread_of(task) : NULL;

	if (!t)
		return 0;
	if (t->awaited_disk)
		end_disk_wait(t, 0);
	t->phase = t->busy = 0;
	t->call_since = t->woken = t->contended = t->reclaim_since = t->reclaim_ns = 0;
	t->answers = t->deferred.g = 0;
	return 0;
}

// Stops watching the processes that target_pids lists. A probe that is using a thread's state may
// safely finish: the kernel frees the state only later.
SEC("iter/task")
int unwatch(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *t = task ? thread_of(task) : NULL;

	if (!t || !is_target_pid(t->run.h.pid))
		return 0;
	t->phase = 0;
	if (t->awaited_disk)
		end_disk_wait(t, 0);
	drop_thread(task);
	return 0;
}

// Takes the description of a dozing thread's wait, since that thread may wake at any moment.
static struct thread stand_in;

// Lists the waits that have not ended, as records that end now.
SEC("iter/task")
int list_open(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *t = task ? thread_of(task) : NULL;

	if (!t || t->phase < WAITING || is_on_cpu(task))
		return 0;
	if (t->phase == DOZING) {
		stand_in.wait.h = t->wait.h;
		stand_in.woken = t->woken;
		begin_dozed_wait(&stand_in, task, t->dozes_blocked, t->dozed);
		t = &stand_in;
	}

	struct wait_record w = t->wait;

	w.h.size = __builtin_offsetof(struct wait_record, parties);
	w.h.flags &= ~(WAIT_WAKER | WAIT_RIVAL);
	w.h.time = bpf_ktime_get_ns();
	w.h.duration = elapsed(t->since, w.h.time);
	if (w.h.flags & WAIT_INHERITED && time_since_it_ran(task) > w.h.duration)
		w.h.duration = time_since_it_ran(task);
	w.queued = time_queued(t, w.h.time);
	bpf_seq_write(ctx->meta->seq, &w, __builtin_offsetof(struct wait_record, parties));
	return 0;
}

// User space runs this program on demand, to compare its own clock with the probes'.
volatile u64 clock_reading;

SEC("raw_tp")
int read_clock(void *ctx)
{
	clock_reading = bpf_ktime_get_ns();
	return 0;
}
