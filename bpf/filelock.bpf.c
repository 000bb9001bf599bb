// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Attempts to take a file lock without blocking, and who holds the lock; see filelock.h. Part of
// the locks group.
#include "identity.h"
#include "meter.h"
#include "quota.h"

#define F_RDLCK 0
#define F_WRLCK 1
#define F_UNLCK 2

#define MAX_HELD_LOCKS 32 // that are searched on one file
#define TAKER_BITS 12

struct taker {
	u64 lock; // see lock_key
	struct task_ref task;
};

// The kernel knows only the process that holds a lock, so this notes the thread that took it. Some
// programs take a lock for each query, and an array costs them least. Locks that share a slot
// overwrite each other. A task outside the targets is identified only once it has held up a target.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << TAKER_BITS);
	__type(key, u32);
	__type(value, struct taker);
} takers SEC(".maps");

// The time of attaching is part of the key: while the group was detached, locks changed hands
// unseen.
static __always_inline u64 lock_key(u64 inode, struct file_lock *lock)
{
	u64 key = (inode + attached[LOCKS]) * MIX + (u64)LOCK_FIELD(lock, owner);

	return (key * MIX + BPF_CORE_READ(lock, fl_start)) * MIX;
}

static __always_inline struct taker *taker_slot(u64 key)
{
	u32 slot = key >> (64 - TAKER_BITS);

	return bpf_map_lookup_elem(&takers, &slot);
}

// Returns the first of a file's locks that conflicts with a request, or 0. An flock covers the
// whole file, and its owner is the open file. The list may change meanwhile, which at worst hides
// the lock.
__noinline u64 find_conflict(u64 list, u64 request_address)
{
	struct file_lock *request = (void *)request_address;
	s64 start = BPF_CORE_READ(request, fl_start), end = BPF_CORE_READ(request, fl_end);
	u64 owner = (u64)LOCK_FIELD(request, owner), type = LOCK_FIELD(request, type);
	struct list_head *link = (void *)list;

	for (int i = 0; i < MAX_HELD_LOCKS; i++) {
		link = BPF_CORE_READ(link, next);
		if (!link || (u64)link == list)
			break;

		struct file_lock *held = lock_of_link(link);

		if ((u64)LOCK_FIELD(held, owner) != owner &&
		    (type | LOCK_FIELD(held, type)) == F_WRLCK &&
		    BPF_CORE_READ(held, fl_start) <= end && BPF_CORE_READ(held, fl_end) >= start)
			return (u64)held;
	}
	return 0;
}

static __always_inline void note_failure(struct thread *t, struct task_struct *task,
					 struct inode *inode, struct file_lock *request,
					 bool is_posix)
{
	struct lock_attempt *attempt = &t->lock_attempt;
	u64 now = bpf_ktime_get_ns(), list = (u64)BPF_CORE_READ(inode, i_flctx);

	list += is_posix ? bpf_core_field_offset(struct file_lock_context, flc_posix)
			 : bpf_core_field_offset(struct file_lock_context, flc_flock);

	struct file_lock *held = (void *)find_conflict(list, (u64)request);
	u64 key = lock_key((u64)inode, held);
	struct taker *taker = held ? taker_slot(key) : NULL;
	struct task_struct *holder = taker && taker->lock == key ? referred(taker->task) : NULL;

	attempt->holder.comm[0] = 0;
	if (holder)
		identify(&attempt->holder, holder);
	attempt->is_behind_reader = is_posix && held && LOCK_FIELD(held, type) == F_RDLCK;
	attempt->file = name_file((u64)LOCK_FIELD(request, file), now);
	attempt->time = now;
	// The scheduler has counted up to the start of the open run at least.
	attempt->cpu_time = FIELD(task, se.sum_exec_runtime) + elapsed(t->since, now);
	attempt->inode = (u64)inode;
}

static __always_inline void note_attempt(struct inode *inode, struct file_lock *request, int error,
					 bool is_posix)
{
	struct task_struct *task = current_task();
	void *typed[2] = {inode, request}, *plain[2];

	// The verifier allows no arithmetic on the tracepoint's own pointers.
	bpf_probe_read_kernel(plain, sizeof(plain), typed);
	inode = plain[0];
	request = plain[1];

	bool takes = LOCK_FIELD(request, type) != F_UNLCK;

	if (!error && takes) {
		u64 key = lock_key((u64)inode, request);
		struct taker *taker = taker_slot(key);

		if (taker)
			*taker = (struct taker){key, {(u64)task, FIELD(task, pid)}};
	}

	struct thread *t = thread_of(task);

	if (!t)
		return;
	if (error == -EAGAIN)
		note_failure(t, task, inode, request, is_posix);
	// A thread that gets another lock has moved on. So has one that lets go of a file which
	// others only read: SQLite tries such a lock as it closes, to learn if it is the last user.
	else if (takes || (t->lock_attempt.is_behind_reader && t->lock_attempt.inode == (u64)inode))
		t->lock_attempt.inode = 0;
}

SEC("tp_btf/posix_lock_inode")
int PROBE(LOCKS, on_posix_lock, struct inode *inode, struct file_lock *request, int error)
{
	note_attempt(inode, request, error, true);
	return 0;
}

SEC("tp_btf/flock_lock_inode")
int PROBE(LOCKS, on_flock, struct inode *inode, struct file_lock *request, int error)
{
	note_attempt(inode, request, error, false);
	return 0;
}
