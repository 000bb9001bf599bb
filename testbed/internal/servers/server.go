// Package servers runs the real databases and the broker that the tests write to,
// on loopback, as testbed/servers/fetch installs them.
package servers

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// Server is a server that runs between Start and Kill, and is killed when its test ends. Its address and data
// directory are known before it starts. Call its methods from that test's goroutine, or through For from a
// subtest's.
type Server struct {
	// Address is host:port.
	Address string
	// URL is what a client is configured with: a DSN, a Bolt URI, or for Kafka the address.
	URL string
	// Dir holds the server's data.
	Dir string

	tb testing.TB
	*program
}

type program struct {
	command []string // none for a server that someone else runs
	prepare func() error
	ready   func(*harness.Process) error
	process *harness.Process
}

func newServer(tb testing.TB, name string) *Server {
	tb.Helper()
	if _, err := os.Stat(installed(name, ".stamp")); err != nil {
		harness.CannotRun(tb, "this test needs "+name+", which `make test` provides")
	}
	s := &Server{Address: harness.FreeAddress(), Dir: tb.TempDir(), tb: tb, program: &program{}}
	tb.Cleanup(s.Kill)
	return s
}

// For returns the same server, with its failures reported to another test.
func (s *Server) For(tb testing.TB) *Server {
	other := *s
	other.tb = tb
	return &other
}

// Start returns when the server answers. After Kill it comes back with the same
// address and data. It does nothing to a server that runs.
func (s *Server) Start() {
	s.tb.Helper()
	Start(s)
}

// Start is [Server.Start] for several servers, which start side by side.
func Start(all ...*Server) {
	var starting []*Server
	for _, s := range all {
		if s.process != nil || s.command == nil {
			continue
		}
		if s.prepare != nil {
			require.NoError(s.tb, s.prepare())
			s.prepare = nil
		}
		process, err := harness.Start(nil, s.command...)
		require.NoError(s.tb, err)
		s.process, starting = process, append(starting, s)
	}
	for _, s := range starting {
		if err := s.ready(s.process); err != nil {
			_ = s.process.Process.Signal(syscall.SIGQUIT) // on which a JVM says where its threads are
			time.Sleep(3 * time.Second)
			require.NoError(s.tb, err, s.process.Output())
		}
	}
}

// Kill sends SIGKILL, and returns when the server has gone. It skips a test whose
// server is someone else's.
func (s *Server) Kill() {
	s.tb.Helper()
	if s.command == nil {
		s.tb.Skip("this test kills its server, and the one that it was given is not its own")
	}
	if s.process == nil {
		return
	}
	_ = s.process.Process.Kill() // fails if it has ended
	_ = s.process.Wait()         // reports the signal
	s.process = nil
}

func installed(parts ...string) string {
	return harness.Path(".tools", filepath.Join(parts...))
}
