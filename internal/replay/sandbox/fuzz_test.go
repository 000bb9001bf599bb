package sandbox

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzMountPoints(f *testing.F) {
	const table = "1 0 8:1 / /a\\040b rw - ext4 /dev/sda rw\n2 1 0:4 / /proc/sys rw - proc proc rw\n"
	require.Equal(f, []string{"/", "/a b"}, parseMountPoints(table))
	f.Add(table)
	f.Fuzz(func(t *testing.T, table string) {
		points := parseMountPoints(table)
		require.True(t, slices.IsSorted(points) && slices.Contains(points, "/") && !slices.Contains(points, "/dev"), points)
	})
}
