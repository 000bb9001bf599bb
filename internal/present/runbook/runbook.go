// Package runbook gives each cause's entry in docs/runbook.md, which is the only source of these texts.
package runbook

import (
	"regexp"
	"strings"
	"sync"

	"github.com/underspan/underspan/docs"
)

// Entry is what to do about a cause. Each text is one line, in which backticks
// enclose code and nothing else is markup. $PID stands for the span's process.
type Entry struct {
	Cause, Meaning, Confirm, Fix string
}

// All returns the entries in the page's order. They must not be changed.
var All = sync.OnceValue(func() (entries []Entry) {
	heading := regexp.MustCompile("^`(.+)`\\s+")
	link := regexp.MustCompile(`\[([^]]+)\]\(([a-z-]+\.md)[^)]*\)`)
	plain := func(s string) string {
		return link.ReplaceAllString(strings.Join(strings.Fields(s), " "), "$1 (docs/$2)")
	}
	for _, section := range strings.Split(docs.Runbook, "\n## ") {
		if found := heading.FindStringSubmatch(section); found != nil {
			meaning, rest, _ := strings.Cut(section[len(found[0]):], "- **Confirm:**")
			confirm, fix, _ := strings.Cut(rest, "- **Fix:**")
			entries = append(entries, Entry{found[1], plain(meaning), plain(confirm), plain(fix)})
		}
	}
	return entries
})

// For returns a cause's entry. A cause from a later release has none.
func For(cause string) (Entry, bool) {
	for _, e := range All() {
		if e.Cause == cause {
			return e, true
		}
	}
	return Entry{}, false
}
