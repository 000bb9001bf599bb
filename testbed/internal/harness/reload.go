package harness

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
)

// Reloadable wraps the command of a collector that is to be reloaded. The Collector takes SIGHUP
// only a moment after it says that it is ready. Until then it inherits ignoring it, which shows.
func Reloadable(command ...string) []string {
	return append([]string{"sh", "-c", `trap '' HUP && exec "$@"`, "sh"}, command...)
}

var ignoresHangUp = regexp.MustCompile(`SigIgn:\t\w*[13579bdf]\n`)

// Reload has a collector that is ready and [Reloadable] read its configuration, and returns when it is ready again.
func (p *Process) Reload() error {
	err := p.Await(func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
		return err == nil && !ignoresHangUp.Match(status)
	})
	if err != nil {
		return err
	}
	starts := func() int { return strings.Count(p.Output(), "Everything is ready") }
	before := starts()
	if err := p.Process.Signal(syscall.SIGHUP); err != nil {
		return err
	}
	return p.Await(func() bool { return starts() > before })
}
