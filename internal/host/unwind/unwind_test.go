package unwind

import (
	"debug/elf"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	deltas "go.opentelemetry.io/ebpf-profiler/nativeunwind/stackdeltatypes"
)

// code has a function at each multiple of 0x100.
type code map[uint64]Rule

func (c code) Rule(address uint64, _ bool) (Rule, bool) {
	rule, ok := c[address&^0xff]
	return rule, ok
}

var functions = code{0x100: Frameless, 0x200: Sized(32), 0x300: Trampoline, 0x400: Framed, 0x500: Interpreted, 0x600: deltas.UnwindInfoStop}

func words(list ...uint64) []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, list)
	return b
}

func TestEachKindOfFrame(t *testing.T) {
	if arm {
		t.Skip("the stack below is x86's")
	}
	stack := words(
		0x211,               // 0x8000: all of the leaf
		0, 0, 0x8040, 0x311, // the frame pointer of its caller's caller, which the leaf had spoiled
		0, 0x411,
		0, 0x8068, 0x511, // 0x8040: a frame pointer's frame
		0xbeef, 0, 0x8080, 0, 0x611, // 0x8068: the interpreter's, with its method
	)
	s := &Snapshot{PC: 0x110, SP: 0x8000, FP: 7, Stack: stack}
	got, whole := Walk(nil, s, functions)
	assert.Equal(t, []uint64{0x110, 0x210, 0x310, 0x410, 0xbeef | Method, 0x610}, got)
	assert.True(t, whole)

	s.Stack = stack[:6*8]
	got, whole = Walk(nil, s, functions)
	assert.Equal(t, []uint64{0x110, 0x210, 0x310}, got)
	assert.False(t, whole)
}

func TestAChainGetsTheCallerOfAFramelessLeaf(t *testing.T) {
	got, whole := Walk(nil, &Snapshot{PC: 0x110, SP: 0x8000, FP: 0x9000, LR: 0x411, Stack: words(0x411), Chain: []uint64{0x110, 0x421, 0x431}}, functions)
	assert.Equal(t, []uint64{0x110, 0x410, 0x420, 0x430}, got)
	assert.True(t, whole)
}

func FuzzWalk(f *testing.F) {
	f.Add(words(0x8000, 0x411), uint64(0x410), uint64(0x8000))
	f.Fuzz(func(t *testing.T, stack []byte, pc, fp uint64) {
		got, _ := Walk(nil, &Snapshot{PC: pc, SP: 0x8000, FP: fp, Stack: stack}, functions)
		assert.LessOrEqual(t, len(got), 2+len(stack), "each frame takes some of the stack")
	})
}

// An .eh_frame at 0x2000, for 16 bytes at 0x1000 whose first instruction pushes a word.
const pushes = "\x14\x00\x00\x00\x00\x00\x00\x00\x01zR\x00\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\x00\x00" +
	"\x10\x00\x00\x00\x1c\x00\x00\x00\xe0\xef\xff\xff\x10\x00\x00\x00\x00\x41\x0e\x10"

func TestCallFrameInformationIsRun(t *testing.T) {
	rules, err := interpret(elf.EM_X86_64, []byte(pushes), 0x2000)
	require.NoError(t, err)
	block := rules.Find(0x100f)
	require.NotNil(t, block)
	assert.Equal(t, []int32{8, 16}, []int32{block.Deltas[0].Info.Param, block.Deltas[1].Info.Param})
}

func FuzzCallFrameInformation(f *testing.F) {
	f.Add([]byte(pushes))
	f.Fuzz(func(t *testing.T, section []byte) {
		for _, machine := range []elf.Machine{elf.EM_X86_64, elf.EM_AARCH64} {
			if rules, err := interpret(machine, section, 0x2000); err == nil {
				assert.NotNil(t, rules)
			}
		}
	})
}
