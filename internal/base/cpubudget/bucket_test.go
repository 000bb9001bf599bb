package cpubudget

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestABucketKeepsBetweenItsDebtAndItsCapacity(t *testing.T) {
	var b Bucket
	start, limits := time.Now(), Limits{Rate: 0.5, Capacity: 4 * time.Second, MaxDebt: time.Second}
	for _, step := range []struct {
		what           string
		at, cost, left time.Duration
	}{
		{"it starts full", 0, time.Second, 3 * time.Second},
		{"the debt is bounded", 0, time.Hour, -time.Second},
		{"it earns at its rate", 4 * time.Second, 0, time.Second},
		{"an earlier moment earns nothing", 2 * time.Second, 0, time.Second},
		{"time is given back", 4 * time.Second, -time.Second, 2 * time.Second},
		{"savings are bounded", time.Hour, time.Second, 3 * time.Second},
		{"so is what is given back", time.Hour, -time.Hour, 4 * time.Second},
	} {
		assert.Equal(t, step.left, b.Spend(step.cost, start.Add(step.at), limits), step.what)
	}
}
