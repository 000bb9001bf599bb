// Package servers runs the real databases and the broker that the tests write to,
// on loopback, as testbed/servers/fetch installs them.
package servers

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// Server has its address and its data directory from the first, and runs between
// Start and Kill. It is killed when its test ends. Call it from that test's
// goroutine, or through For from a subtest's.
type Server struct {
	// Address is host:port.
	Address string
	// URL is what a client is configured with: a DSN, a Bolt URI, or for Kafka the address.
	URL string
	// Dir holds its data.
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
		stop := tb.Skipf
		if os.Getenv("CI") != "" {
			stop = tb.Fatalf
		}
		stop("this test needs %s, which `testbed/servers/fetch .tools` installs", name)
	}
	s := &Server{Address: reserve(tb), Dir: tb.TempDir(), tb: tb, program: &program{}}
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
	if s.process != nil || s.command == nil {
		return
	}
	if s.prepare != nil {
		require.NoError(s.tb, s.prepare())
		s.prepare = nil
	}
	process, err := harness.Start(nil, s.command...)
	require.NoError(s.tb, err)
	s.process = process
	if err := s.ready(process); err != nil {
		_ = process.Process.Signal(syscall.SIGQUIT) // on which a JVM says where its threads are
		time.Sleep(3 * time.Second)
		require.NoError(s.tb, err, process.Output())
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

// reserve returns a free address that stays free while its server is down. Its port
// lies below those that the kernel hands out, and an abstract socket claims it
// against other tests.
func reserve(tb testing.TB) string {
	tb.Helper()
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(10000))
		claim, err := net.Listen("unix", "@underspan-test-"+address)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { _ = claim.Close() })
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	tb.Fatal("no port from 20000 to 29999 is free")
	return ""
}

func installed(parts ...string) string {
	return harness.Path(".tools", filepath.Join(parts...))
}
