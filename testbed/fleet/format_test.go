package fleet

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	st "github.com/underspan/underspan/internal/storage/store/storetest"
	"github.com/underspan/underspan/testbed/internal/harness"
)

var save = flag.String("save", "", "write a sample of ClickHouse's current tables to this file")

// Every release must take up the tables of testdata/format1.sql, read their rows, and write beside them.
func firstFormat(t *testing.T, d *database) {
	start, options := time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC), d.options()
	options.MaxAge = 50 * 365 * 24 * time.Hour // the sample must not expire
	if *save != "" {
		require.NoError(t, d.open(options).Write(t.Context(), usual(1, 2, start).Batch()))
		require.NoError(t, os.WriteFile(*save, []byte(d.dump()), 0o644))
		return
	}
	script, err := os.ReadFile(harness.Path("testbed", "fleet", "testdata", "format1.sql"))
	require.NoError(t, err)
	d.exec("CREATE DATABASE " + d.name)
	for statement := range strings.Lines(string(script)) {
		d.exec(strings.TrimSuffix(statement, ";\n"))
	}
	s, now := d.open(options), time.Now()
	st.Holds(t, s, st.Usual(1, start))
	require.NoError(t, s.Write(t.Context(), usual(2, 3, now).Batch()))
	st.Holds(t, s, st.Usual(2, now))
	require.Equal(t, rowsOfUsual(2), d.text(countRows))
}

// dump has a statement to a line. The views come last, so that none writes the rows again.
func (d *database) dump() (script string) {
	list := func(what, from string) []string {
		return strings.FieldsFunc(d.text("SELECT arrayStringConcat(groupArray("+what+"), char(10)) FROM "+from), func(r rune) bool { return r == '\n' })
	}
	tables := func(like string) string {
		return "(SELECT * FROM system.tables WHERE database = '" + d.name + "' AND engine LIKE '" + like + "' ORDER BY name)"
	}
	statements := list("create_table_query", tables("%MergeTree"))
	for _, name := range list("name", tables("%MergeTree")) {
		for _, row := range list("formatRowNoNewline('Values', *)", "DB."+name) {
			statements = append(statements, "INSERT INTO DB."+name+" VALUES "+row)
		}
	}
	for _, statement := range append(statements, list("create_table_query", tables("%View"))...) {
		script += strings.ReplaceAll(statement, d.name+".", "DB.") + ";\n"
	}
	return script
}
