package codeflow

import (
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func code(text string) []byte {
	b, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	return b
}

func TestX86(t *testing.T) {
	// endbr64; mov $0xc3c3c3c3,%eax; vpshufd $0xc3,%ymm0,%ymm0; vmovdqu64 0xc3(%rsp),%zmm0;
	// je entry; call +0x10; vzeroupper; ret; jmp +0x20; jmp *%rax
	f, err := Read(elf.EM_X86_64, code("f30f1efa b8c3c3c3c3 c5fd70c0c3 62f1fe486f8424c3000000 74e5 e810000000 c5f877 c3 eb20 ffe0"), 0x1000)
	require.NoError(t, err)
	assert.Equal(t, Flow{
		Returns: []uint64{0x1023}, Restarts: []uint64{0x1019}, Leaves: []uint64{0x1046}, Computed: true, Calls: []Call{{0x1030, 0x1020}},
	}, f)
}

func TestDoubtfulCodeIsRefused(t *testing.T) {
	for text, want := range map[string]string{"eb01 b8c3c3c3c3": "lands inside", "90 b8c3": "unknown", "06": "unknown", "488d0501000000 c3 c3c3": "data", "c5fd": "unknown",
		"c5fd6f0501000000 c3 c3c3": "data"} {
		_, err := Read(elf.EM_X86_64, code(text), 0x1000)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestDataAmongARMCodeIsRefused(t *testing.T) {
	// ldr w0,+8; ret; and the literal
	_, err := Read(elf.EM_AARCH64, code("40000018 c0035fd6 c0035fd6"), 0x1000)
	assert.ErrorContains(t, err, "data among its instructions, at 0x1008")
	_, err = Read(elf.EM_AARCH64, code("40000018 c0035fd6 00100000"), 0x1000)
	assert.NoError(t, err)
}

func TestARM(t *testing.T) {
	var b []byte
	// cbz x0,+8; bl +0x100; tbz w0,#0,entry; ret; b -0x100; br x16
	for _, word := range []uint32{0xb4000040, 0x94000040, 0x3607ffc0, 0xd65f03c0, 0x17ffffc0, 0xd61f0200} {
		b = binary.LittleEndian.AppendUint32(b, word)
	}
	f, err := Read(elf.EM_AARCH64, b, 0x1000)
	require.NoError(t, err)
	assert.Equal(t, Flow{
		Returns: []uint64{0x100c}, Restarts: []uint64{0x1008}, Leaves: []uint64{0xf10}, Computed: true, Calls: []Call{{0x1104, 0x1008}},
	}, f)
	assert.True(t, FollowsCall(elf.EM_AARCH64, b[:8]))
	assert.False(t, FollowsCall(elf.EM_AARCH64, b))
}

func TestWhereAUprobeMaySit(t *testing.T) {
	assert.True(t, FollowsCall(elf.EM_X86_64, code("9090 41ff5008")))
	assert.False(t, FollowsCall(elf.EM_X86_64, code("9090 4889c7")))
	for text, want := range map[string]bool{"55": true, "f3c3": true, "c5f877": false, "66f0ff00": false, "": false} {
		assert.Equal(t, want, Probeable(elf.EM_X86_64, code(text), true), text)
	}
	assert.True(t, Probeable(elf.EM_X86_64, code("e800000000"), false))
	assert.False(t, Probeable(elf.EM_X86_64, code("e800000000"), true))
}

func FuzzRead(f *testing.F) {
	f.Add(code("f30f1efa c5fd70c0c3 74f5 c3"))
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, machine := range []elf.Machine{elf.EM_X86_64, elf.EM_AARCH64} {
			flow, _ := Read(machine, b, 0)
			for _, at := range append(flow.Returns, flow.Restarts...) {
				assert.Less(t, at, uint64(len(b)))
			}
			FollowsCall(machine, b[:min(len(b), 8)])
			Probeable(machine, b, true)
		}
	})
}
