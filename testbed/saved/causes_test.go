package saved

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/cause"
)

func TestEveryCauseHasAnIncident(t *testing.T) {
	files, err := filepath.Glob("testdata/incidents/*.txt")
	require.NoError(t, err)
	chain, onChain := regexp.MustCompile(`: \[(.*?)\]`), map[string]bool{}
	for _, file := range files {
		accepted, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range chain.FindAllStringSubmatch(string(accepted), -1) {
			for name := range strings.FieldsSeq(match[1]) {
				onChain[name] = true
			}
		}
	}
	for c := range cause.Cause(cause.Causes) {
		// No test can make its hypervisor steal time, so cpu.steal is tested on synthetic timelines.
		if c != cause.Unknown && c != cause.CPUSteal {
			assert.True(t, onChain[c.String()], "no accepted verdict has %v on its chain: add an incident to testbed/zoo, and save its evidence", c)
		}
	}
}
