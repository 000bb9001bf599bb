package judge_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/judge"
)

func TestInPod(t *testing.T) {
	const summary = "9 of 9 ms: waited for a CPU, taken by sh (pid 71)"
	assert.Equal(t, "9 of 9 ms: waited for a CPU, taken by sh (pid 71, pod a/b)", judge.InPod(summary, 71, "a/b"))
	assert.Equal(t, summary, judge.InPod(summary, 7, "a/b"))
	room := 255 - len(summary) - len(", pod ")
	assert.Len(t, judge.InPod(summary, 71, strings.Repeat("p", room)), 255)
	assert.Equal(t, summary, judge.InPod(summary, 71, strings.Repeat("p", room+1)))
}
