package servers

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// The account that Neo4j takes.
const (
	Neo4jUser     = "underspan"
	Neo4jPassword = "only-for-tests"
)

// Wrong passwords must not lock out the tests that follow.
const neo4jSettings = `server.bolt.enabled=true
server.bolt.listen_address=%[1]s
server.bolt.advertised_address=%[1]s
server.http.enabled=false
server.https.enabled=false
dbms.usage_report.enabled=false
dbms.security.auth_enabled=true
dbms.security.auth_max_failed_attempts=0
db.tx_log.preallocate=false
db.tx_log.rotation.retention_policy=keep_none
server.memory.pagecache.size=%[2]s
`

// Neo4j returns the Community edition, with Bolt alone. Settings are more lines of
// neo4j.conf. A benchmark gets more memory, and the JVM's optimising compiler.
func Neo4j(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	s := newServer(tb, "neo4j")
	s.URL = "bolt://" + s.Address
	heap, cache, tier := "768m", "128m", "1"
	if _, ok := tb.(*testing.B); ok {
		heap, cache, tier = "2g", "2g", "4"
	}
	s.command = java("neo4j", heap, "-XX:TieredStopAtLevel="+tier, "--add-opens=java.base/java.nio=ALL-UNNAMED",
		"--add-opens=java.base/java.io=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "Neo4j", s.Dir, Neo4jPassword)
	s.prepare = func() error {
		config := fmt.Appendf(nil, neo4jSettings, s.Address, cache)
		for _, line := range settings {
			config = fmt.Appendln(config, line)
		}
		return os.WriteFile(filepath.Join(s.Dir, "neo4j.conf"), config, 0o600)
	}
	s.ready = func(p *harness.Process) error { return p.AwaitOutput("Neo4j is ready") }
	return s
}
