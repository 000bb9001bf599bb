package ebpfreceiver

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryWrongKeyOfProfilesIsNamed(t *testing.T) {
	good := defaultProfiles()
	require.NoError(t, good.Validate())
	err := (&Profiles{Types: []string{"heap"}}).Validate()
	for _, part := range []string{"'frequency'", "'stacks_per_second'", "'stack_kib'", "'memory_mib'", "'interval'", `"heap" is no type`} {
		assert.ErrorContains(t, err, part)
	}
}
