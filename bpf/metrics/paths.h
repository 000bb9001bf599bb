// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// The paths of the files and cgroups that metrics refer to by a number. They are kept
// in maps, since there may be no timeline to carry them.
#pragma once

#include "../names.h"

struct paths {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, u64);
	__type(value, struct name_record);
} file_paths SEC(".maps"), cgroup_paths SEC(".maps");

static const struct name_record blank_path = {.h.flags = NAME_TRUNCATED};

// Returns the record to fill in with an object's path, or NULL if the path is there already.
static __always_inline struct name_record *begin_path(void *map, u64 *object)
{
	if (bpf_map_lookup_elem(map, object) ||
	    bpf_map_update_elem(map, object, &blank_path, BPF_NOEXIST))
		return NULL;
	return bpf_map_lookup_elem(map, object);
}

// Returns a file's label, and stores its path. The lowest two bits are left for the caller.
__noinline u64 label_file(u64 file_address)
{
	if (!counting)
		return 0;

	u64 object = file_object((void *)file_address) << 2;
	struct name_record *r = begin_path(&file_paths, &object);

	if (r)
		write_file_path(r, (void *)file_address);
	return object;
}

__noinline u64 label_cgroup(u64 node_address)
{
	if (!counting || !node_address)
		return 0;

	u64 object = cgroup_object((void *)node_address);
	struct name_record *r = begin_path(&cgroup_paths, &object);

	if (r)
		write_cgroup_path(r, (void *)node_address);
	return object;
}
