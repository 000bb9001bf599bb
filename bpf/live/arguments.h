// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Reads the arguments that were asked for, from where user space says they lie.
#pragma once

#include "kernel.h"

#define MAX_ARGUMENTS 6
#define TEXT_BYTES 96

enum { SKIPPED, CONSTANT, IN_REGISTER, IN_MEMORY };
enum { NUMBER, C_STRING, GO_STRING };

// Registers are named by their offset in the program's context.
struct operand {
	s64 offset;
	u16 base;
	u16 index; // the register that scale multiplies; for a Go string, that of its length
	u8 place;
	u8 scale;
	u8 bytes;
	u8 shape;
};

struct operands {
	struct operand of[MAX_ARGUMENTS];
};

struct sample {
	u64 duration;
	u64 numbers[MAX_ARGUMENTS];
	u8 texts[MAX_ARGUMENTS][TEXT_BYTES];
	u8 unreadable[8];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct operands);
} layouts SEC(".maps");

static __always_inline u64 register_at(void *registers, u16 offset)
{
	u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), registers + offset);
	return value;
}

// Only the process's own memory is followed, never a kernel pointer.
static __always_inline long read_operand(void *registers, struct operand *o, u64 *number, u8 *text)
{
	u64 value = o->offset;

	if (o->place != CONSTANT)
		value += register_at(registers, o->base);
	if (o->place == IN_MEMORY) {
		u64 address = value + o->scale * register_at(registers, o->index);

		value = 0;
		if (bpf_probe_read_user(&value, ((o->bytes - 1) & 7) + 1, (void *)address))
			return -1;
	}
	if (o->shape == C_STRING)
		return bpf_probe_read_user_str(text, TEXT_BYTES, (void *)value);
	if (o->shape == GO_STRING) {
		u64 length = register_at(registers, o->index);

		if (length > TEXT_BYTES - 1)
			length = TEXT_BYTES - 1;
		return bpf_probe_read_user(text, length, (void *)value);
	}
	*number = value;
	return 0;
}

static __always_inline void read_arguments(void *registers, u32 layout, struct sample *sample)
{
	struct operands *operands = bpf_map_lookup_elem(&layouts, &layout);

	if (!operands)
		return;
#pragma unroll
	for (int i = 0; i < MAX_ARGUMENTS; i++)
		if (operands->of[i].place != SKIPPED)
			sample->unreadable[i] =
				read_operand(registers, &operands->of[i], &sample->numbers[i],
					     sample->texts[i]) < 0;
}
