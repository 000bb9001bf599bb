package fleet

import (
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/storage/store"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
	"github.com/underspan/underspan/testbed/internal/servers"
)

// chDB has Distributed tables, but neither replication nor ON CLUSTER. So it parses each
// statement as it is, and runs it without those two, on a cluster of itself alone.
func TestAClusteredStoreConforms(t *testing.T) {
	t.Parallel()
	server := servers.OwnClickHouse(t)
	_, port, _ := net.SplitHostPort(server.Address)
	require.NoError(t, os.WriteFile(filepath.Join(server.Dir, "config.xml"), fmt.Appendf(nil, `<clickhouse><tcp_port>%s</tcp_port>
<remote_servers><one><shard><replica><host>127.0.0.1</host><port>%[1]s</port></replica></shard></one></remote_servers></clickhouse>`, port), 0o600))
	parser := newDatabase(t, started(server))
	var everywhere, replicated atomic.Int64
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: server.Address})
		body, _ := io.ReadAll(r.In.Body)
		sql := string(body)
		if strings.HasPrefix(sql, "CREATE") || strings.HasPrefix(sql, "ALTER") {
			assert.Contains(t, parser.text("SELECT formatQuerySingleLine(?)", sql), " ON CLUSTER one")
			everywhere.Add(1)
			replicated.Add(int64(strings.Count(sql, "ReplicatedReplacingMergeTree")))
			sql = strings.NewReplacer(" ON CLUSTER 'one'", "", "= Replicated", "= ").Replace(sql)
		}
		r.Out.Body, r.Out.ContentLength = io.NopCloser(strings.NewReader(sql)), int64(len(sql))
	}})
	defer front.Close()
	st.Run(t, func(t *testing.T) store.Store {
		d := newDatabase(t, server)
		options := d.options()
		options.Endpoint, options.Cluster, options.Replicated = front.URL, "one", true
		s := d.open(options)
		require.NoError(t, s.Ready(t.Context()))
		assert.Equal(t, []int64{16, 6}, []int64{everywhere.Swap(0), replicated.Swap(0)})
		return s
	})
}
