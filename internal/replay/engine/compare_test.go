package engine

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDifference(t *testing.T) {
	for pair, want := range map[[2]string]string{
		{"a\nb\n", "a\nc\n"}: `line 2 is "c\n"; expected "b\n"`,
		{"a\n", "a\nb"}:      `line 2 is "b"; expected ""`,
		{"span 00f067aa0ba902b7\n", "span b7ad6b7169203331\n"}: "",
		{"at 1798200527152516\n", "at 1798200527152517\n"}:     `line 1 is "at 1798200527152517\n"; expected "at 1798200527152516\n"`,
	} {
		require.Equal(t, want, Difference([]byte(pair[0]), []byte(pair[1])))
	}
}
