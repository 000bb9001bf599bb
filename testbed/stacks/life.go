package stacks

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// life is one run of a service's process, with the incidents that it suffers.
type life struct {
	stack Stack
	// service is its service.name.
	service      string
	workers      int
	viaPgBouncer bool
	incidents    []Incident

	address, gate string
	process       *harness.Process
}

// livesOf shares the incidents that apply to a stack among as few lives as their settings allow.
func livesOf(s Stack, incidents []Incident) []*life {
	lives := []*life{{service: s.Name}, {service: s.Name + "-2", viaPgBouncer: true}}
	for i, workers := range s.workers {
		if i > 0 {
			lives = append(lives, &life{service: fmt.Sprint(s.Name, "-", i+2)})
		}
		lives[i+1].workers = workers
	}
	for _, in := range incidents {
		i := slices.IndexFunc(lives, func(l *life) bool {
			if in.workers > 0 {
				return l.workers == in.workers
			}
			return l.viaPgBouncer == in.viaPgBouncer
		})
		if i >= 0 {
			lives[i].stack, lives[i].incidents = s, append(lives[i].incidents, in)
		}
	}
	return slices.DeleteFunc(lives, func(l *life) bool { return len(l.incidents) == 0 })
}

// gated takes a FIFO, a resolv.conf and a command. It becomes the command once the FIFO has been opened and closed.
const gated = `read -r _ <"$1"; mount --no-mtab --bind "$2" /etc/resolv.conf && shift 2 && exec "$@"`

// prepare starts the process that will become the service, in a mount namespace of its own. So the collector can be
// given the pid of every life before it starts.
func (l *life) prepare(f *fixtures, otlp string) (err error) {
	l.address, l.gate = harness.FreeAddress(), f.path(l.service+".gate")
	if err := syscall.Mkfifo(l.gate, 0o600); err != nil {
		return err
	}
	server, name := f.postgres, database
	if l.viaPgBouncer {
		server = f.pgbouncer
		if l.stack.prepares {
			name = sessionDatabase
		}
	}
	_, port, _ := net.SplitHostPort(l.address)
	serverHost, serverPort, _ := net.SplitHostPort(server)
	env := []string{
		"PORT=" + port, "PGHOST=" + serverHost, "PGPORT=" + serverPort, "PGUSER=" + user, "PGDATABASE=" + name,
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + otlp, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_SERVICE_NAME=" + l.service,
		"http_proxy=", "HTTP_PROXY=", "all_proxy=", "ALL_PROXY=", "no_proxy=*", "NO_PROXY=*",
	}
	if l.workers > 0 {
		env = append(env, fmt.Sprint("WORKERS=", l.workers))
	}
	l.process, err = harness.Start(env, "unshare", "--mount", "--propagation", "private", "sh", "-c", gated, "gate", l.gate, f.path("resolv.conf"),
		harness.Path("testbed", "stacks", "services", l.stack.Runtime, "start"), harness.Path(".tools"), l.stack.Name)
	return err
}

// begin lets the service start, and returns when it is ready.
func (l *life) begin(isReady func() bool) error {
	err := l.process.Await(func() bool {
		gate, err := os.OpenFile(l.gate, os.O_WRONLY|syscall.O_NONBLOCK, 0) // fails until the reader has come
		return err == nil && gate.Close() == nil
	})
	if err != nil {
		return err
	}
	return l.process.Await(isReady)
}

// servingPIDs returns the process that serves requests: the only worker of a pre-fork server, or else the service itself. It also
// returns all the workers.
func (l *life) servingPIDs() (int, []int, error) {
	pid := l.process.Process.Pid
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return 0, nil, err
	}
	var children []int
	for _, entry := range entries {
		child, notANumber := strconv.Atoi(entry.Name())
		status, gone := os.ReadFile("/proc/" + entry.Name() + "/status")
		if errors.Join(notANumber, gone) == nil && strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			children = append(children, child)
		}
	}
	if len(children) == 1 {
		return children[0], children, nil
	}
	return pid, children, nil
}
