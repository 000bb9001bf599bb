package probe

import (
	"encoding/binary"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKernelsThatCanHangAreNotSampled(t *testing.T) {
	hidden := func() (bool, error) { return false, errHiddenAddresses }
	notFound := func() (bool, error) { return false, nil }
	found := func() (bool, error) { return true, nil }
	for _, c := range []struct {
		release string
		code    uint32
		safe    bool
		reason  string
	}{
		{"5.15.0-91-generic", 0x050f83, true, "its version is safe for such reads"},
		{"5.19.17", 0x051311, false, "upstream 5.19.17 lacks the fix"},
		{"6.0.40", 0, false, "upstream 6.0.40 lacks the fix"},
		{"6.1.0-9-amd64", 0x06011b, false, "upstream 6.1.27 lacks the fix"},
		{"6.1.0-10-amd64", 0x060126, true, "upstream 6.1.38 has the fix"},
		{"6.1.0-10-amd64", 0, false, "upstream 6.1.0 lacks the fix"},
		{"6.1.0-10-amd64", 0x050aff, false, "upstream 6.1.0 lacks the fix"},
		{"6.1.35", 0, false, "upstream 6.1.35 lacks the fix"},
		{"6.1.36-1.amzn2023.x86_64", 0, true, "upstream 6.1.36 has the fix"},
		{"6.2.0-39-generic", 0x060210, false, "upstream 6.2.16 lacks the fix"},
		{"6.3.9", 0, false, "upstream 6.3.9 lacks the fix"},
		{"6.3.10", 0, true, "upstream 6.3.10 has the fix"},
		{"6.4-custom", 0, true, "its version is safe for such reads"},
		{"7.0.1", 0, true, "its version is safe for such reads"},
		{"", 0, false, "its version is not known"},
	} {
		v := upstreamVersion(c.release, c.code)
		for _, got := range []ReadSafety{judgeReads(v, hidden), judgeReads(v, notFound)} {
			assert.Equal(t, c.safe, got.Safe, c.release)
			assert.Contains(t, got.Reason, c.reason, c.release)
			assert.Equal(t, c.safe, got.Fix == "", c.release)
		}
		assert.True(t, judgeReads(v, found).Safe, "%s with a backport", c.release)
	}
	assert.Contains(t, judgeReads(version{6, 2}, hidden).Fix, "CAP_SYSLOG")
	assert.NotContains(t, judgeReads(version{6, 2}, notFound).Fix, "CAP_SYSLOG")
}

// copy_to_user_nofault is what copy_from_user_nofault was before the fix, in the other direction.
func TestTheFixIsFoundInTheKernelsCode(t *testing.T) {
	needProbes(t)
	if upstreamVersion(KernelRelease(), 0).isBefore(version{6, 4}) && os.Getenv("CI") == "" {
		t.Skip("this test needs a kernel that has the fix")
	}
	for function, want := range map[string]bool{"copy_from_user_nofault": true, "copy_to_user_nofault": false} {
		found, err := hasUsercopyFix(function)
		require.NoError(t, err)
		assert.Equal(t, want, found, function)
	}
	_, err := hasUsercopyFix("no_such_function")
	assert.ErrorContains(t, err, "has no no_such_function")
	_, err = kernelFunction{start: 0, end: 64}.read()
	assert.ErrorContains(t, err, "bpf_probe_read_kernel returned -")
}

func TestUntaggingRulesOutTheFixOnArm64(t *testing.T) {
	const nop = 0xd503201f
	for word, want := range map[uint32]bool{
		0x36a80484: true,  // tbz w4, #21
		0x37a80544: true,  // tbnz w4, #21
		0x9340de60: true,  // sbfx x0, x19, #0, #56
		0x36a00484: false, // tbz w4, #20
		0x9248fa81: false, // and x1, x20, #0xff7fffffffffffff
		0xeb01005f: false, // cmp x2, x1
	} {
		code, err := binary.Append(nil, binary.LittleEndian, []uint32{nop, word})
		require.NoError(t, err)
		assert.Equal(t, want, untagsAddress(code), "%#x", word)
		assert.False(t, untagsAddress(code[:7]))
	}
}
