package liveprobe

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var sixInts = slices.Repeat([]string{"int"}, maxArguments)

func TestMarkerOperands(t *testing.T) {
	got, err := markerOperands("amd64", "-4@%ebp 8@-112(%rsp) 1@%sil 2@$0x10 8@(%r8,%rdx,4) -1@%al", sixInts)
	require.NoError(t, err)
	assert.Equal(t, []operand{
		{place: inRegister, base: 32, bytes: 4, signed: true},
		{place: inMemory, base: 152, offset: -112, bytes: 8},
		{place: inRegister, base: 104, bytes: 1},
		{place: constant, offset: 16, bytes: 2},
		{place: inMemory, base: 72, index: 96, scale: 4, bytes: 8},
		{place: inRegister, base: 80, bytes: 1, signed: true},
	}, got)

	got, err = markerOperands("arm64", "8@x19 -4@[sp, 12] 4@5 8@[x1]", sixInts)
	require.NoError(t, err)
	assert.Equal(t, []operand{
		{place: inRegister, base: 152, bytes: 8},
		{place: inMemory, base: 248, offset: 12, bytes: 4, signed: true},
		{place: constant, offset: 5, bytes: 4},
		{place: inMemory, base: 8, bytes: 8},
	}, got)

	for _, text := range []string{"8@counter(%rip)", "8f@%xmm0", "8@%ah", "16@%rax", "8@"} {
		_, err = markerOperands("amd64", text, sixInts)
		assert.ErrorContains(t, err, "argument 1", text)
		_, err = markerOperands("amd64", text+" 8@%rax", []string{skip, "int"})
		assert.NoError(t, err, text)
	}
}

func FuzzOperands(f *testing.F) {
	f.Add("-4@%ebp 8@-112(%rsp,%rax,8) 4@$5")
	f.Add("8@x19 -4@[sp, 12]")
	f.Fuzz(func(t *testing.T, text string) {
		for _, arch := range []string{"amd64", "arm64"} {
			operands, _ := markerOperands(arch, text, sixInts)
			for _, o := range operands {
				assert.LessOrEqual(t, max(o.base, o.index), uint16(8*31), "outside the registers")
				assert.Contains(t, []uint8{1, 2, 4, 8}, o.bytes)
			}
		}
	})
}
