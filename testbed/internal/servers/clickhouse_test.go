package servers

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/clickhouseexporter"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

func TestClickHouse(t *testing.T) {
	t.Parallel()
	server := OwnClickHouse(t)
	server.Start()
	open := func(t *testing.T, tail string) clickhouse.Conn {
		options, err := clickhouse.ParseDSN(server.URL + tail)
		require.NoError(t, err)
		conn, err := clickhouse.Open(options)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	post := func(t *testing.T, tail, body string) (int, string) {
		response, err := http.Post(server.URL+tail, "text/plain", strings.NewReader(body))
		require.NoError(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, string(text)
	}
	require.NoError(t, open(t, "").Exec(t.Context(), "CREATE DATABASE shop"))
	require.NoError(t, open(t, "/shop").Exec(t.Context(), `CREATE TABLE sales
		(at DateTime64(9, 'UTC'), way LowCardinality(String), tags Map(String, String)) ENGINE MergeTree ORDER BY at`))

	for _, way := range []string{"none", "lz4", "zstd", "gzip", "deflate"} {
		t.Run("a batch comes back with compression "+way, func(t *testing.T) {
			conn := open(t, "/shop?compress="+way)
			at, tags := time.Unix(1800000000, 7).UTC(), map[string]string{"a": "\xff'\n"}
			batch, err := conn.PrepareBatch(t.Context(), "INSERT INTO sales (at, way, tags)")
			require.NoError(t, err)
			require.NoError(t, batch.Append(at, way, tags))
			require.NoError(t, batch.Send())
			var gotAt time.Time
			var gotTags map[string]string
			require.NoError(t, conn.QueryRow(t.Context(), "SELECT at, tags FROM sales WHERE way = {way:String}",
				clickhouse.Named("way", way)).Scan(&gotAt, &gotTags))
			assert.Equal(t, at, gotAt)
			assert.Equal(t, tags, gotTags)
		})
	}

	t.Run("parameters are in the escaped format", func(t *testing.T) {
		var got string
		conn := open(t, "")
		require.NoError(t, conn.QueryRow(t.Context(), "SELECT {a:String}", clickhouse.Named("a", `'"\\\n\t`+"é\xff")).Scan(&got))
		assert.Equal(t, "'\"\\\n\té\xff", got)
		assert.ErrorContains(t, conn.QueryRow(t.Context(), "SELECT {a:String}", clickhouse.Named("a", "a\nb")).Err(), "Code: 457.")
	})

	t.Run("settings last one request", func(t *testing.T) {
		const ask = "SELECT getSetting('log_comment')"
		_, text := post(t, "?log_comment=it's", ask)
		assert.Equal(t, "it\\'s\n", text)
		_, text = post(t, "", ask)
		assert.Equal(t, "\n", text)
	})

	t.Run("errors have their code and status", func(t *testing.T) {
		status, text := post(t, "", "SELECT * FROM absent")
		assert.Equal(t, http.StatusNotFound, status)
		assert.Regexp(t, `^Code: 60\. DB::Exception: .*\(UNKNOWN_TABLE\) \(version [\d.]+\)\n$`, text)
		status, text = post(t, "", "SELEC 1")
		assert.Equal(t, http.StatusBadRequest, status)
		assert.Contains(t, text, "SYNTAX_ERROR")
		assert.ErrorContains(t, open(t, "/absent").Ping(t.Context()), "Code: 81.")
	})

	t.Run("the stock exporter writes traces", func(t *testing.T) {
		factory := clickhouseexporter.NewFactory()
		config := factory.CreateDefaultConfig()
		require.NoError(t, confmap.NewFromStringMap(map[string]any{"endpoint": server.URL, "database": "otel"}).Unmarshal(config))
		stock, err := factory.CreateTraces(t.Context(), exportertest.NewNopSettings(factory.Type()), config)
		require.NoError(t, err)
		require.NoError(t, stock.Start(t.Context(), componenttest.NewNopHost()))
		traces := ptrace.NewTraces()
		span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		span.SetName("pay")
		span.Attributes().PutStr("payment.id", "7")
		require.NoError(t, stock.ConsumeTraces(t.Context(), traces))
		require.NoError(t, stock.Shutdown(t.Context()))
		_, text := post(t, "", "SELECT SpanName, SpanAttributes['payment.id'] FROM otel.otel_traces")
		assert.Equal(t, "pay\t7\n", text)
	})

	t.Run("data outlives a kill", func(t *testing.T) {
		for _, sql := range []string{
			"CREATE TABLE kept (n UInt8) ENGINE MergeTree ORDER BY n", "INSERT INTO kept VALUES (1)", "INSERT INTO kept FORMAT CSV\n2\n",
		} {
			for _, database := range []string{"default", "shop"} {
				status, text := post(t, "?database="+database, sql)
				require.Equal(t, http.StatusOK, status, text)
			}
		}
		server.For(t).Kill()
		server.For(t).Start()
		_, text := post(t, "", "SELECT sum(n) AS n FROM (SELECT n FROM kept UNION ALL SELECT n FROM shop.kept) FORMAT JSONEachRow")
		assert.JSONEq(t, `{"n":6}`, text)
	})
}
