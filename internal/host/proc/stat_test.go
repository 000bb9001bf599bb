package proc

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzStatField(f *testing.F) {
	f.Add("a) R (b")
	f.Fuzz(func(t *testing.T, name string) {
		stat := []byte("7 (" + name + ") S 1 7")
		assert.Equal(t, "S", string(StatField(stat, StatState)))
		assert.Equal(t, "1", string(StatField(stat, StatState+1)))
		assert.Empty(t, StatField(stat, StatStartStack))
		assert.NotContains(t, string(StatField([]byte(name), StatState)), " ")
	})
}
