package probe

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/record"
)

// The test runs the system's Python, the testbed's, and those that the variable PYTHONS lists as PATH would.
func TestTicksFindThePythonThreadThatCollects(t *testing.T) {
	p := open(t)
	if !InterruptReads().Safe {
		t.Skip("this kernel cannot read memory at ticks")
	}
	pythons := []string{"/usr/bin/python3", "../../../.tools/python/bin/python3", "../../../.tools/newer/python3"}
	for _, python := range slices.Concat(pythons, filepath.SplitList(os.Getenv("PYTHONS"))) {
		t.Run(python, func(t *testing.T) {
			if _, err := os.Stat(python); err != nil {
				t.Skip(err)
			}
			output, err := exec.Command(python, "testdata/collects.py").CombinedOutput()
			require.NoError(t, err, "%s", output)
			var worker, hasher record.TID
			var collected, computed, ended record.Time
			_, err = fmt.Sscan(string(output), &worker, &hasher, &collected, &computed, &ended)
			require.NoError(t, err, "%s", output)

			var collecting, computing, hashing struct{ ticks, inGC int }
			for _, r := range drainAll(t, p) {
				run, count := record.Run{Record: r}, &collecting
				switch {
				case r.Type() != record.TypeRun || !run.EndsAtTick() || r.End() < collected || r.End() > ended:
					continue
				case r.TID() == hasher:
					count = &hashing
				case r.TID() != worker:
					continue
				case r.End() > computed:
					count = &computing
				}
				count.ticks++
				if run.InGC() {
					count.inGC++
				}
			}
			t.Logf("collecting %+v, computing %+v, hashing %+v", collecting, computing, hashing)
			assert.Greater(t, collecting.inGC, collecting.ticks*9/10)
			assert.Positive(t, min(computing.ticks, hashing.ticks))
			assert.Zero(t, computing.inGC+hashing.inGC)
		})
	}
}
