package join

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever a tenant calls the groups below its own, they are not in another's home.
func FuzzHome(f *testing.F) {
	const theirs = "/kubepods/pod11111111-2222-3333-4444-555555555555"
	id := strings.Repeat("a", 64)
	f.Add(theirs + "/" + id)
	f.Add("/a\n" + id)
	f.Fuzz(func(t *testing.T, below string) {
		require.Equal(t, theirs, tenantCgroup(theirs+"/"+id))
		for _, own := range []string{"/user.slice", "/docker/" + id} {
			if home := tenantCgroup(own + "/" + below); home != "" || own != "/user.slice" {
				require.True(t, strings.HasPrefix(home, own), home)
			}
		}
	})
}
