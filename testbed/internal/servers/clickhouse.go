package servers

import (
	"net"
	"net/url"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// ClickHouse returns chDB, which is ClickHouse's engine, behind its HTTP interface.
// It merges parts and applies TTLs, but has no Keeper, users or query log.
//
// If UNDERSPAN_TEST_CLICKHOUSE holds a DSN, that server stands in: it runs already,
// may hold other tests' data, and cannot be killed.
func ClickHouse(tb testing.TB) *Server {
	tb.Helper()
	dsn := os.Getenv("UNDERSPAN_TEST_CLICKHOUSE")
	if dsn == "" {
		return OwnClickHouse(tb)
	}
	parsed, err := url.Parse(dsn)
	require.NoError(tb, err, "UNDERSPAN_TEST_CLICKHOUSE")
	return &Server{Address: parsed.Host, URL: dsn, tb: tb, program: &program{}}
}

// ClickHouseCommand returns the command that runs chDB at an address on loopback, with its data in a directory.
func ClickHouseCommand(address, dir string) []string {
	_, port, _ := net.SplitHostPort(address)
	return []string{installed("clickhouse", "bin", "python3"), "-B", harness.Path("testbed", "servers", "clickhouse", "front.py"), port, dir}
}

// OwnClickHouse is [ClickHouse] but ignores UNDERSPAN_TEST_CLICKHOUSE. It is for a test that needs its server
// down.
func OwnClickHouse(tb testing.TB) *Server {
	tb.Helper()
	s := newServer(tb, "clickhouse")
	s.URL = "http://" + s.Address
	s.command = ClickHouseCommand(s.Address, s.Dir)
	s.ready = func(p *harness.Process) error { return p.AwaitPort(s.Address) }
	return s
}
