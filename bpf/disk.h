// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Which device a thread waits for.
#pragma once

#include "files.h"

// A device that a target has used. Other tasks' requests to it are recorded only while a target
// waits for it.
struct disk {
	s64 waiters;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, u64); // struct gendisk *
	__type(value, struct disk);
} disks SEC(".maps");

static const struct disk idle_disk;

static __always_inline struct disk *track_disk(u64 *key)
{
	struct disk *disk = bpf_map_lookup_elem(&disks, key);

	if (disk || !*key)
		return disk;
	bpf_map_update_elem(&disks, key, &idle_disk, BPF_NOEXIST);
	return bpf_map_lookup_elem(&disks, key);
}

// Picks the device that a blocked thread waits for. The device of the thread's own last request is
// the better guess: the file's may be a logical volume, which has no queue. A page fault shows no
// file, but a fault that has read nothing waits for a file that the thread writes.
static __noinline void begin_disk_wait(struct thread *t, struct file *file, u64 now)
{
	if (t->awaited_disk)
		return;
	if (elapsed(t->disk_used, now) < 10 * MILLISECOND)
		t->awaited_disk = t->disk;
	else if (t->wait.nr == NO_SYSCALL)
		t->awaited_disk = t->dirtied_disk;
	if (!t->awaited_disk && file)
		t->awaited_disk = (u64)BPF_CORE_READ(file, f_inode, i_sb, s_bdev, bd_disk);

	struct disk *disk = track_disk(&t->awaited_disk);

	if (disk)
		__sync_fetch_and_add(&disk->waiters, 1);
	else
		t->awaited_disk = 0;
}

static __noinline void end_disk_wait(struct thread *t, u64 now)
{
	struct disk *disk = bpf_map_lookup_elem(&disks, &t->awaited_disk);
	struct gendisk *device = (void *)t->awaited_disk;
	u64 waited = elapsed(t->since, now);

	t->awaited_disk = 0;
	if (disk)
		__sync_fetch_and_add(&disk->waiters, -1);
	if (waited < MILLISECOND)
		return;
	t->disk_used = (u64)device == t->disk ? now : 0;

	struct stall_record *r = begin_stall(t, STALL_DISK, t->since, now, waited);

	if (!r)
		return;
	bpf_core_read_str(r->device, sizeof(r->device), &device->disk_name);
	bpf_ringbuf_submit(r, BPF_RB_NO_WAKEUP);
}
