package clickhouse

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"strings"
	"text/template"
	"time"

	"github.com/underspan/underspan/internal/storage/store"
)

// Version is the current version of the schema. migrations/N.sql takes the schema from N-1 to N. A
// released migration never changes, and each statement must be safe to run twice, or from two
// gateways at once.
const Version = 1

//go:embed migrations/*.sql
var migrationFiles embed.FS

var migrations = template.Must(template.ParseFS(migrationFiles, "migrations/*.sql"))

// expiring lists the tables that have a TTL.
var expiring = []string{"spans", "traces", "edges", "events", "recordings"}

// layout names the tables and chooses their engines. The migrations are templates that call its
// exported methods.
type layout struct {
	database, cluster string
	replicated        bool
	maxAge            time.Duration
}

// table returns the full name of the table that rows are written to and read from.
func (l layout) table(name string) string { return l.qualified("underspan_" + name + "_rows") }

func (l layout) qualified(name string) string { return "`" + l.database + "`." + name }

// local names the table that holds the rows on each server.
func (l layout) local(name string) string {
	if l.cluster != "" {
		return "underspan_" + name + "_shard"
	}
	return "underspan_" + name + "_rows"
}

func (l layout) onCluster() string {
	if l.cluster == "" {
		return ""
	}
	return " ON CLUSTER '" + l.cluster + "'"
}

func (l layout) engine() string {
	if l.replicated {
		return "ENGINE = ReplicatedReplacingMergeTree"
	}
	return "ENGINE = ReplacingMergeTree"
}

// ttl returns the TTL clause, spelt as system.tables gives it back, so that setTTL can compare
// them.
func (l layout) ttl() string {
	return fmt.Sprintf("TTL toDateTime(Timestamp) + toIntervalSecond(%d)", int64(l.maxAge.Seconds()))
}

// Create opens the definition of a table.
func (l layout) Create(name string) string {
	return "CREATE TABLE IF NOT EXISTS " + l.qualified(l.local(name)) + l.onCluster()
}

// Engine ends the definition of a table. A day's parts expire together, which needs no rewriting.
func (l layout) Engine(key string) string {
	return l.engine() + " PARTITION BY toDate(Timestamp) ORDER BY (" + key + ") " + l.ttl() +
		" SETTINGS index_granularity = 2048, ttl_only_drop_parts = 1, materialize_ttl_recalculate_only = 1"
}

// Spread returns the statement that creates the Distributed table over a local table, or "" without
// a cluster. A row always goes to the same shard, where it replaces its duplicates.
func (l layout) Spread(name, key string) string {
	if l.cluster == "" {
		return ""
	}
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s%s AS %s ENGINE = Distributed('%s', '%s', '%s', cityHash64(%s));",
		l.table(name), l.onCluster(), l.qualified(l.local(name)), l.cluster, l.database, l.local(name), key)
}

// View returns the statement that creates the view, free of duplicates, that users query.
func (l layout) View(name string) string {
	return "CREATE VIEW IF NOT EXISTS " + l.qualified("underspan_"+name) + l.onCluster() + " AS SELECT * FROM " + l.table(name) + " FINAL"
}

// statements returns the SQL that migrates the schema from a version to Version.
func (l layout) statements(from int) ([]string, error) {
	var script strings.Builder
	if from == 0 {
		if l.database != "default" {
			fmt.Fprintf(&script, "CREATE DATABASE IF NOT EXISTS `%s`%s;", l.database, l.onCluster())
		}
		fmt.Fprintf(&script, "%s (Version UInt32, Applied DateTime DEFAULT now()) %s ORDER BY Version; %s", l.Create("schema"), l.engine(), l.Spread("schema", "Version"))
	}
	for version := from + 1; version <= Version; version++ {
		if err := migrations.ExecuteTemplate(&script, fmt.Sprint(version, ".sql"), l); err != nil {
			return nil, err
		}
		fmt.Fprintf(&script, "INSERT INTO %s (Version) SELECT %d;", l.table("schema"), version)
	}
	var list []string
	for statement := range strings.SplitSeq(script.String(), ";") {
		statement = strings.TrimSpace(statement)
		if statement != "" {
			list = append(list, statement)
		}
	}
	return list, nil
}

func (s *Store) setUp(ctx context.Context) error {
	var version uint32
	if err := s.conn.QueryRow(ctx, "SELECT max(Version) FROM "+s.layout.table("schema")).Scan(&version); err != nil && !isMissing(err) {
		return err
	}
	if err := store.CheckVersion(int(version), Version, s.migrate); err != nil || !s.migrate {
		return err
	}
	err := s.migrateFrom(ctx, int(version))
	if errors.Is(err, sql.ErrNoRows) { // a table has been dropped
		err = s.migrateFrom(ctx, 0)
	}
	return err
}

func (s *Store) migrateFrom(ctx context.Context, version int) error {
	statements, err := s.layout.statements(version)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if err := s.conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("migrating from version %d: %w", version, err)
		}
	}
	return s.setTTL(ctx)
}

func (s *Store) setTTL(ctx context.Context) error {
	for _, name := range expiring {
		var engine string
		l := s.layout
		err := s.conn.QueryRow(ctx, "SELECT engine_full FROM system.tables WHERE database = ? AND name = ?", l.database, l.local(name)).Scan(&engine)
		if err == nil && !strings.Contains(engine, l.ttl()) {
			err = s.conn.Exec(ctx, "ALTER TABLE "+l.qualified(l.local(name))+l.onCluster()+" MODIFY "+l.ttl())
		}
		if err != nil {
			return fmt.Errorf("setting the TTL of %s: %w", l.local(name), err)
		}
	}
	return nil
}
