package ptracer

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/elffile"
)

// Go keeps a random generator for each thread, so what a goroutine draws depends on where it was
// scheduled. Calls of runtime.rand from outside the runtime are sent to one of two generators for
// the whole process, seeded by the kernel's bytes: one for math/rand and temporary names, and one
// for the rest, which is mostly maps. crypto/rand does not use runtime.rand.
//
// The generators' code goes in the padding after the text, where Go will not preempt it. Their
// states go in the replacement vDSO.

// generator is wyrand, with its state's address at byte 2.
var generator = []byte{
	0x48, 0xb9, 0, 0, 0, 0, 0, 0, 0, 0, // mov rcx, state
	0x48, 0xb8, 0x2f, 0x64, 0xbd, 0x78, 0x64, 0x1d, 0x76, 0xa0, // mov rax, step
	0xf0, 0x48, 0x0f, 0xc1, 0x01, // lock xadd [rcx], rax
	0x48, 0xb9, 0xdb, 0x28, 0xb4, 0xa0, 0xd1, 0x7e, 0x03, 0xe7, // mov rcx, mask
	0x48, 0x31, 0xc1, // xor rcx, rax
	0x48, 0xf7, 0xe1, // mul rcx
	0x48, 0x31, 0xd0, // xor rax, rdx
	0xc3, // ret
}

const callInstruction, callSize = 0xe8, 5

// randomCalls lists, for each generator, the addresses just after the call instructions that are
// redirected to it. padding is where the generators' code goes.
type randomCalls struct {
	calls   [2][]uint64
	padding uint64
}

func findRandomCalls(o *elffile.Object, functions []elffile.Function) (d randomCalls) {
	source := slices.IndexFunc(functions, func(f elffile.Function) bool { return f.Name == "runtime.rand" })
	d.padding = o.CodeEnd()
	if source < 0 || -d.padding%pageSize < uint64(2*len(generator)) {
		return randomCalls{}
	}
	first, last := functions[0], functions[len(functions)-1]
	text, err := o.Read(first.Address, last.Address+last.Size-first.Address)
	if err != nil {
		return randomCalls{}
	}
	for _, f := range functions {
		calls, start := &d.calls[1], f.Address-first.Address
		switch {
		case start > uint64(len(text)) || f.Size > uint64(len(text))-start:
			return randomCalls{}
		case strings.HasPrefix(f.Name, "runtime.") && !strings.HasPrefix(f.Name, "runtime.makemap"):
			continue
		case strings.HasPrefix(f.Name, "math/rand") || strings.HasPrefix(f.Name, "os."):
			calls = &d.calls[0]
		}
		for code, at := text[start:][:f.Size], 0; ; at++ {
			skip := bytes.IndexByte(code[at:], callInstruction)
			at += skip
			if skip < 0 || at+callSize > len(code) {
				break
			}
			if end := f.Address + uint64(at) + callSize; end+uint64(Int32(code[at+1:])) == functions[source].Address {
				*calls = append(*calls, end)
			}
		}
	}
	return d
}

// Seed gives a program that has just been executed its 16 random bytes.
func (s *Stop) Seed(seed []byte) {
	t := s.Task
	b := t.Process.binary
	t.Write(s.random, seed)
	if b == nil || len(seed) < 16 || !s.mapped {
		return
	}
	for i, calls := range b.random.calls {
		state := vdsoAddress + atRandomStates + 8*uint64(i)
		at, code := b.random.padding+uint64(i*len(generator)), bytes.Clone(generator)
		binary.LittleEndian.PutUint64(code[2:], state)
		if len(calls) == 0 || !t.Write(state, seed[8*i:][:8]) {
			continue
		}
		if _, err := unix.PtracePokeText(t.ID, uintptr(t.Process.bias+at), code); err != nil {
			return
		}
		for _, end := range calls {
			_, _ = unix.PtracePokeText(t.ID, uintptr(t.Process.bias+end-4), binary.LittleEndian.AppendUint32(nil, uint32(at-end)))
		}
	}
}

// KernelSeed returns the 16 random bytes that the kernel gave a program that has just been
// executed.
func (s *Stop) KernelSeed() []byte { return s.Task.Read(s.random, 16) }
