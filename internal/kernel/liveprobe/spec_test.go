package liveprobe

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseSpec(t *testing.T) {
	for text, want := range map[string]Spec{
		"uprobe:main.(*T).run":          {Kind: Uprobe, Name: "main.(*T).run"},
		"uprobe:net/http.Get":           {Kind: Uprobe, Name: "net/http.Get"},
		"uprobe:shop::Cart::add":        {Kind: Uprobe, Name: "shop::Cart::add"},
		"uprobe:/bin/x:shop::Cart::add": {Kind: Uprobe, Path: "/bin/x", Name: "shop::Cart::add"},
		"uprobe:app:type:.eq.T":         {Kind: Uprobe, Path: "app", Name: "type:.eq.T"},
		"usdt:python:gc__start":         {Kind: USDT, Group: "python", Name: "gc__start"},
		"usdt:/a:b/c:python:line":       {Kind: USDT, Path: "/a:b/c", Group: "python", Name: "line"},
		"fentry:vfs_read":               {Kind: Fentry, Name: "vfs_read"},
		"tracepoint:sched:sched_switch": {Kind: Tracepoint, Group: "sched", Name: "sched_switch"},
	} {
		got, err := ParseSpec(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "malloc", "uprobe:", "uprobe:libc:", "usdt:line", "usdt::line", "kprobe:a:b", "tracepoint:sched", "uretprobe:f"} {
		_, err := ParseSpec(text)
		assert.ErrorContains(t, err, "is no probe", text)
	}
}

func FuzzSpec(f *testing.F) {
	f.Add("uprobe:/bin/x:a::b")
	f.Add("usdt:/a:b:c")
	f.Fuzz(func(t *testing.T, text string) {
		if spec, err := ParseSpec(text); err == nil {
			assert.Equal(t, text, spec.String())
		}
	})
}
