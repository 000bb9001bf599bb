// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// A Go server's quick requests leave no records.
//
// While short spans are shed, a goroutine's read of a request is only noted in its thread, with no
// look at the program's memory. If the goroutine answers within MAX_QUICK and turns to its next
// request, the note is dropped. If the thread is seen to do anything else, the request may be
// slow, and the note becomes the records that the read and the answer would have had. quick.h
// makes the notes, and this file settles them.
#pragma once

#include "files.h"
#include "goroutine.h"

// The default explain_above. With a lower one, short spans are shed only over the whole budget.
#define MAX_QUICK (5 * MILLISECOND)
#define MAX_BACK_OFF 255

static __always_inline bool is_quick(struct deferred *d, u64 now)
{
	return elapsed(d->request.h.time, now) + d->request.h.duration < MAX_QUICK;
}

static __always_inline void drop_deferred(struct thread *t, u64 now)
{
	t->quick_count++;
	t->quick_g = t->deferred.g;
	t->quick_at = t->looked = now;
	t->deferred.g = 0;
}

// Announces the socket if it is still open, and has the next requests on it recorded at once. Their
// number doubles each time, so that a connection whose requests are never quick is seldom deferred.
static __always_inline void note_failed_deferral(struct deferred *d, u64 now)
{
	struct sock *sk = (void *)d->sk;

	if (BPF_CORE_READ(sk, sk_socket, file, f_inode, i_ino) != d->request.object)
		return;
	name_socket(d->sk, d->request.object, now);

	struct socket_state *state = bpf_map_lookup_elem(&sockets, &d->sk);

	if (!state)
		return;
	state->unanswered = !d->answer.h.time;
	state->deferred = false;
	state->undeferred = state->back_off;
	state->back_off = state->back_off < MAX_BACK_OFF ? 2 * state->back_off + 1 : MAX_BACK_OFF;
}

// Writes the records of the deferred request, unless it has been answered and its goroutine has
// only turned to something that a server does between requests. current: the goroutine that the
// thread runs now, or 0 if that is not known.
__noinline int settle_deferred(u64 current, u64 now)
{
	FIND_THREAD(task, t);

	if (!t)
		return 0;

	struct deferred *d = &t->deferred;
	struct goroutine_record *r = &t->arrival;
	u64 g = d->g;

	fetch(&t->fetched, &t->layout.go, g);

	u8 park = t->fetched.status == G_WAITING ? park_of(&t->fetched, &t->layout.go) : 0;

	// net/http waits on a lock after each answer, for the goroutine that watches the client.
	if (d->answer.h.time && current != g && park != PARK_SLEEP && park != PARK_CHANNEL) {
		drop_deferred(t, t->looked);
		return 0;
	}
	d->g = 0;
	note_failed_deferral(d, now);
	// In C, the register that g came from may have held anything.
	if (is_goroutine(g, &t->fetched)) {
		r->h = header_of(t, RECORD_GOROUTINE, d->request.h.time);
		r->h.duration = elapsed(d->looked, d->request.h.time);
		r->id = t->fetched.id;
		r->switches = switches_of(&t->fetched, &t->layout.go);
		r->park = PARK_NETWORK;
		r->object = r->awaits = 0;
		emit_sighting(r, GOROUTINE_ARRIVED, true, false);
		t->g = g;
		t->goid = r->id;
		t->sighted = d->request.h.time;
	}
	emit(&d->request.h, sizeof(d->request));
	if (d->answer.h.time)
		emit(&d->answer.h, sizeof(d->answer));
	return 0;
}

// Returns whether a look at the thread can be left out, because it would find only the goroutine of
// a quick request. If not, any deferred request has been settled.
static __always_inline bool skips_look(struct thread *t, struct task_struct *task, u64 now, u8 look)
{
	struct deferred *d = &t->deferred;

	if (!d->g)
		return look == AT_IDLE && !t->g && elapsed(t->quick_at, now) < SHORT / 4;

	u64 g = GO_G_REGISTER(user_regs(task));

	if (g != d->g)
		g = read_user_word(t->m + t->layout.go.m_curg);
	if (g == d->g && (look == AT_TICK || look == AT_PREEMPTION) && is_quick(d, now)) {
		t->looked = now;
		return true;
	}
	settle_deferred(g, now);
	return false;
}
