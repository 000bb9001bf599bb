// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// How many short records a thread may write while the governor sheds them.
#pragma once

#include "state.h"

// A process that sends no spans matters only as a culprit, and then only by its long slices. The
// same holds for Go's sysmon, which makes most of a busy program's switches. While the governor
// sheds that detail, each such thread may write only ALLOWANCE short records in each period.
#define SHORT (200 * MICROSECOND)
#define ALLOWANCE 64
#define ALLOWANCE_PERIOD (100 * MILLISECOND)
// The allowance would cover under a tenth of the records of a thread that dozes this often in a
// period, and so explain nothing. Such a thread gets none for the next period.
#define MAX_DOZES (4 * ALLOWANCE)
// A service is known to send spans only after its first export. So that its first spans are
// explained like any others, threads that use the network get this many more records. A program's
// threads and forked workers share them, until one of those proves to send spans.
#define GRACE (1 << 17)
// Far over the budget, a traced thread is thinned too: it keeps its socket calls, and this many
// short slices in each period.
#define TRACED_ALLOWANCE 1024

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct process_key);
	__type(value, u32); // how much of GRACE is spent
} graces SEC(".maps");

// Takes an allowance from a family's grace. Returns whether there was one.
__noinline int take_grace(u64 pid, u64 started)
{
	struct process_key family = {pid, started};
	u32 first = ALLOWANCE, *spent = bpf_map_lookup_elem(&graces, &family);

	if (!spent)
		return !bpf_map_update_elem(&graces, &family, &first, BPF_ANY);
	if (*spent >= GRACE)
		return false;
	*spent += ALLOWANCE;
	return true;
}

static __always_inline bool is_sparse(struct thread *t)
{
	bool traced = t->traced && !t->is_sysmon;

	if (traced ? !sheds_busy_threads : !sheds_untraced)
		return false;
	if (elapsed(t->allowed, t->since) > ALLOWANCE_PERIOD) {
		t->allowance = traced ? TRACED_ALLOWANCE : ALLOWANCE;
		if (t->dozes > MAX_DOZES && !traced &&
		    elapsed(t->allowed, t->since) < 2 * ALLOWANCE_PERIOD)
			t->allowance = 0;
		t->allowed = t->since;
		t->dozes = t->slow_calls = 0;
		t->is_graceless = false;
	} else if (!t->allowance && !traced && t->networked && !t->is_graceless) {
		t->is_graceless = !take_grace(t->family.pid, t->family.started);
		t->allowance = t->is_graceless ? 0 : ALLOWANCE;
	}
	return !t->allowance;
}

// Returns whether a short record may be written.
static __always_inline bool spend_allowance(struct thread *t)
{
	if (is_sparse(t))
		return false;
	t->allowance -= !!t->allowance;
	return true;
}
