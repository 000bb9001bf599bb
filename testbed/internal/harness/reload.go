package harness

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
)

// Reloadable wraps the command of a collector that is to be reloaded. The Collector installs its handler of SIGHUP
// only a moment after it says that it is ready. The wrapper has it ignore the signal until then, which
// [Process.Reload] can see in /proc/PID/status.
func Reloadable(command ...string) []string {
	return append([]string{"sh", "-c", `trap '' HUP && exec "$@"`, "sh"}, command...)
}

var ignoresHangUp = regexp.MustCompile(`SigIgn:\t\w*[13579bdf]\n`)

// Reload makes a collector read its configuration again, and returns when the collector is ready. The collector
// must be running and [Reloadable].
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
