package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTopRefusesBadFlags(t *testing.T) {
	for flag, o := range map[string]topOptions{
		"--interval":     {},
		"--count":        {interval: time.Second, count: -1},
		"--duration":     {interval: time.Second, duration: -time.Second},
		"not 0":          {interval: time.Second, pids: []int{0}},
		"not 4294967297": {interval: time.Second, pids: []int{1<<32 + 1}},
	} {
		_, err := o.validate()
		assert.ErrorContains(t, err, flag)
	}
}
