package engine

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Items come by time, the outside's before the threads', and then by rank. Cancelled ones never come.
func TestTheAgendaKeepsItsOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var a agenda
		var want, got [][3]int
		for _, rank := range rapid.Permutation([]int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}).Draw(t, "ranks") {
			key := [3]int{rapid.IntRange(0, 2).Draw(t, "time"), rapid.IntRange(0, 1).Draw(t, "of a thread"), rank}
			i := a.add(&item{time: time.Duration(key[0]), external: key[1] == 0, rank: rank, do: func() { got = append(got, key) }})
			if rapid.Bool().Draw(t, "cancel") {
				i.cancel()
			} else {
				want = append(want, key)
			}
		}
		for a.first() != nil {
			a.take()()
		}
		slices.SortFunc(want, func(a, b [3]int) int { return cmp.Or(a[0]-b[0], a[1]-b[1], a[2]-b[2]) })
		require.Equal(t, want, got)
	})
}
