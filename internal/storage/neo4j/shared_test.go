package neo4j

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResourceNamesLoseWhatIsMadeUpAnew(t *testing.T) {
	for name, want := range map[string]properties{
		"10.0.0.7:5432":                 {"name": "10.0.0.7:5432"},
		"10.0.0.7:32768":                {"name": "10.0.0.7:*"},
		"[::1]:41000":                   {"name": "[::1]:*", "host": "a"},
		"127.0.0.1:27017":               {"name": "127.0.0.1:27017", "host": "a"},
		"/dev/nvme0n1":                  {"name": "/dev/nvme0n1", "host": "a"},
		"/tmp/upload2749103":            {"name": "/tmp/upload*", "host": "a"},
		"/wal/000000010000000A000000F3": {"name": "/wal/*", "host": "a"},
		"/pod0a1b2c3d-1111-2222-3333-444455556666/cri-9f8e7d6c5b4a39.scope": {"name": "/pod*/cri-*.scope", "host": "a"},
	} {
		assert.Equal(t, want, resourceNode("a", name).properties, name)
	}
}

func FuzzResourceNode(f *testing.F) {
	f.Add("node-1", "[fe80::1%eth0]:40000")
	f.Add("", overflow)
	f.Fuzz(func(t *testing.T, host, name string) {
		n := resourceNode(host, name)
		folded := n.properties["name"].(string)
		require.NotEqual(t, overflow, n.key)
		require.LessOrEqual(t, len(folded), len(name))
		require.True(t, utf8.ValidString(folded) || !utf8.ValidString(name))
	})
}
