package fleet

import (
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/servers"
)

func TestClickHouse(t *testing.T) {
	t.Parallel()
	server := started(servers.ClickHouse(t))
	t.Run("conforms", func(t *testing.T) {
		st.Run(t, func(t *testing.T) store.Store {
			d := newDatabase(t, server)
			return d.open(d.options())
		})
	})
	for name, test := range map[string]func(*testing.T, *database){
		"views hide repeats": viewsHideRepeats, "a bad row sinks no batch": badRow, "versions and the TTL": versions,
		"lost tables are made again": lostTables, "small writers make few parts": smallWriters, "the first format opens": firstFormat,
	} {
		t.Run(name, func(t *testing.T) { test(t, newDatabase(t, server)) })
	}
}

func usual(from, to int, start time.Time) st.Sample {
	sample := st.NewSample()
	for n := from; n < to; n++ {
		sample.Add(st.Usual(n, start))
	}
	return sample
}

const countRows = "SELECT [(SELECT count() FROM DB.underspan_spans), (SELECT count() FROM DB.underspan_edges), (SELECT count() FROM DB.underspan_events)]"

func rowsOfUsual(requests int) string {
	return fmt.Sprintf("[%d,%d,%d]", requests, 2*requests, 3*requests)
}

func viewsHideRepeats(t *testing.T, d *database) {
	s, now := d.open(d.options()), time.Now()
	require.NoError(t, s.Ready(t.Context()))
	d.exec("SYSTEM STOP MERGES DB.underspan_events_rows")
	require.NoError(t, s.Write(t.Context(), usual(0, 3, now).Batch()))
	require.NoError(t, s.Write(t.Context(), usual(1, 4, now).Batch()))
	assert.Equal(t, "18", d.text("SELECT count() FROM DB.underspan_events_rows"))
	assert.Equal(t, rowsOfUsual(4), d.text(countRows))
}

func badRow(t *testing.T, d *database) {
	s := d.open(d.options())
	require.NoError(t, s.Ready(t.Context()))
	d.exec("ALTER TABLE DB.underspan_spans_rows ADD CONSTRAINT unlucky CHECK BusinessId != '13'")
	b := usual(0, 50, time.Now()).Batch()
	require.NoError(t, s.Write(t.Context(), b))
	assert.Equal(t, map[string]int{rows.Rejected: 1}, b.Refused)
	assert.ErrorContains(t, b.Rejection, "unlucky")
	assert.Equal(t, "[49,100,150]", d.text(countRows))
}

func versions(t *testing.T, d *database) {
	reader := d.options()
	reader.Migrate = false
	assert.ErrorContains(t, d.open(reader).Ready(t.Context()), "version 0")
	require.NoError(t, d.open(d.options()).Write(t.Context(), usual(0, 1, time.Now().Add(-72*time.Hour)).Batch()))
	require.NoError(t, d.open(d.options()).Write(t.Context(), usual(1, 2, time.Now()).Batch()))
	require.NoError(t, d.open(reader).Ready(t.Context()))
	assert.Equal(t, "0", d.text("SELECT count() FROM system.mutations WHERE database = ?", d.name), "the same TTL was set again")

	shorter := d.options()
	shorter.MaxAge = 24 * time.Hour
	require.NoError(t, d.open(shorter).Ready(t.Context()))
	for _, table := range []string{"spans", "edges", "events"} {
		d.exec("OPTIMIZE TABLE DB.underspan_" + table + "_rows FINAL")
	}
	assert.Equal(t, rowsOfUsual(1), d.text(countRows))

	d.exec("INSERT INTO DB.underspan_schema_rows (Version) SELECT 99")
	assert.ErrorIs(t, d.open(d.options()).Write(t.Context(), usual(0, 1, time.Now()).Batch()), store.ErrFormat)
}

func lostTables(t *testing.T, d *database) {
	s, now := d.open(d.options()), time.Now()
	require.NoError(t, s.Ready(t.Context()))
	for _, loss := range []string{"DATABASE " + d.name, "TABLE DB.underspan_edges_rows"} {
		d.exec("DROP " + loss)
		require.Error(t, s.Write(t.Context(), usual(0, 1, now).Batch()))
		require.NoError(t, s.Write(t.Context(), usual(0, 1, now).Batch()))
		st.Holds(t, s, st.Usual(0, now))
	}
}

// Fifty writers send five times a second each, with the default batching and no batch processor.
func smallWriters(t *testing.T, d *database) {
	const writers, sends = 50, 15
	harness.Need(t)
	address := harness.FreeAddress()
	p := harness.Collector(t, fmt.Sprintf(`
extensions: {store: {clickhouse: {endpoint: %q, database: %s}}}
receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
exporters: {kernel_store: {}}
service:
  extensions: [store]
  pipelines: {traces: {receivers: [otlp], exporters: [kernel_store]}, logs: {receivers: [otlp], exporters: [kernel_store]}}`, d.url, d.name, address))
	began := time.Now()
	var all sync.WaitGroup
	for writer := range writers {
		all.Go(func() {
			for n := writer * sends; n < (writer+1)*sends; n++ {
				assert.NoError(t, send(address, usual(n, n+1, began)))
				time.Sleep(200 * time.Millisecond)
			}
		})
	}
	all.Wait()
	require.NoError(t, p.Stop())
	assert.Equal(t, rowsOfUsual(writers*sends), d.text(countRows))
	inserts, err := strconv.Atoi(d.text("SELECT max(max_block_number) FROM system.parts WHERE database = ?", d.name))
	require.NoError(t, err)
	assert.LessOrEqual(t, inserts, 2+int(time.Since(began)/(5*time.Second)), "inserts into one table, for %d sends", writers*sends)
}
