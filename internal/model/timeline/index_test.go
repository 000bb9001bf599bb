package timeline

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/record"
)

func TestAColdSearchFindsWhatASearchDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		var x index
		at := record.Time(5)
		for range random.IntN(600) {
			at += record.Time(random.IntN(1 + round%4))
			if round%3 == 0 && random.IntN(100) == 0 {
				at += 300
			}
			x = append(x, entry{at: at})
		}
		for moment := range at + 5 {
			require.Equal(t, x.search(moment), x.searchCold(moment), "round %d, at %d", round, moment)
		}
	}
}
