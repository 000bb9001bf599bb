package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/neo4j/neo4j-go-driver/v6/neo4j"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/api/underspan/v1/underspanv1connect"
	"github.com/underspan/underspan/internal/storage/store/clickhouse"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/servers"
)

func started(s *servers.Server) *servers.Server {
	s.Start()
	return s
}

// database is a database on a ClickHouse server that belongs to one test.
type database struct {
	tb testing.TB
	ch.Conn
	url, name string
}

func newDatabase(tb testing.TB, server *servers.Server) *database {
	options, err := ch.ParseDSN(server.URL)
	require.NoError(tb, err)
	conn, err := ch.Open(options)
	require.NoError(tb, err)
	d := &database{tb, conn, server.URL, "test_" + rand.Text()[:8]}
	tb.Cleanup(func() {
		_ = conn.Exec(context.Background(), "DROP DATABASE IF EXISTS "+d.name) // a server of our own may be down by now
		assert.NoError(tb, conn.Close())
	})
	return d
}

func (d *database) options() clickhouse.Options {
	return clickhouse.Options{Endpoint: d.url, Database: d.name, MaxAge: st.MaxAge, Migrate: true}
}

func (d *database) open(options clickhouse.Options) *clickhouse.Store {
	s, err := clickhouse.New(options)
	require.NoError(d.tb, err)
	d.tb.Cleanup(func() { assert.NoError(d.tb, s.Close()) })
	return s
}

// exec and text take SQL in which DB. stands for the database.
func (d *database) exec(sql string) {
	d.tb.Helper()
	require.NoError(d.tb, d.Exec(d.tb.Context(), strings.ReplaceAll(sql, "DB.", d.name+".")))
}

// text returns a query's one value, or its error.
func (d *database) text(sql string, args ...any) (value string) {
	if err := d.QueryRow(d.tb.Context(), "SELECT ifNull(toString(("+strings.ReplaceAll(sql, "DB.", d.name+".")+")), '')", args...).Scan(&value); err != nil {
		return err.Error()
	}
	return value
}

func openGraph(t *testing.T, server *servers.Server) neo4j.Driver {
	g, err := neo4j.NewDriver(server.URL, neo4j.BasicAuth(servers.Neo4jUser, servers.Neo4jPassword, ""))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, g.Close(context.Background())) })
	return g
}

func client(address string) underspanv1connect.EvidenceServiceClient {
	return underspanv1connect.NewEvidenceServiceClient(http.DefaultClient, "http://"+address)
}

// becomes waits for a value, while a collector runs.
func becomes[V comparable](t *testing.T, p *harness.Process, want V, get func() V) {
	t.Helper()
	var got V
	err := p.Await(func() bool {
		got = get()
		if got != want {
			time.Sleep(200 * time.Millisecond)
		}
		return got == want
	})
	require.NoError(t, err, "wanted %v, and last got %v", want, got)
}

func post(url string, body []byte) error {
	response, err := http.Post(url, "application/x-protobuf", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("the collector answered %s: %q", response.Status, answer)
	}
	return nil
}

// send returns nil if a collector acknowledged all of a sample.
func send(address string, sample st.Sample) error {
	traces, _ := new(ptrace.ProtoMarshaler).MarshalTraces(sample.Traces)
	logs, _ := new(plog.ProtoMarshaler).MarshalLogs(sample.Logs)
	if err := post("http://"+address+"/v1/traces", traces); err != nil {
		return err
	}
	return post("http://"+address+"/v1/logs", logs)
}
