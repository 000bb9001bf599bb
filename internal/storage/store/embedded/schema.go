package embedded

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/underspan/underspan/internal/storage/store"
)

// applicationID marks the file as ours: "Undr".
const applicationID = 0x556e6472

// migrations[n] takes a store from version n to n+1. A released migration never changes.
var migrations = []string{`
CREATE TABLE limits (Id INTEGER PRIMARY KEY CHECK (Id = 1), Bytes INTEGER NOT NULL, Age INTEGER NOT NULL);

CREATE TABLE blocks (
	Id INTEGER PRIMARY KEY AUTOINCREMENT,
	Kind INTEGER NOT NULL, Written INTEGER NOT NULL, Oldest INTEGER NOT NULL, Newest INTEGER NOT NULL,
	Data BLOB NOT NULL
);
CREATE INDEX strays ON blocks (Newest, Oldest) WHERE Kind = 3;

CREATE TABLE traces (
	Generation INTEGER, Hash INTEGER, Block INTEGER,
	PRIMARY KEY (Generation, Hash, Block)
) WITHOUT ROWID;

CREATE TABLE spans (
	Timestamp INTEGER, TraceId BLOB, SpanId BLOB, Block INTEGER, Duration INTEGER, Entry INTEGER,
	ServiceName TEXT, SpanName TEXT, Host TEXT, RootCause TEXT, ImpactMs REAL,
	CulpritName TEXT, CulpritPid INTEGER, BusinessEvent TEXT, BusinessId TEXT, OwnEvent INTEGER,
	PRIMARY KEY (Timestamp, TraceId, SpanId)
) WITHOUT ROWID;
CREATE INDEX business ON spans (BusinessId) WHERE BusinessId != '';

CREATE TABLE digests (Block INTEGER PRIMARY KEY, Oldest INTEGER NOT NULL, Newest INTEGER NOT NULL, Data BLOB NOT NULL);
CREATE INDEX digests_by_time ON digests (Newest, Oldest);
CREATE TABLE kinds (Id INTEGER PRIMARY KEY, Names BLOB NOT NULL UNIQUE, Oldest INTEGER NOT NULL, Newest INTEGER NOT NULL, Block INTEGER NOT NULL);

CREATE TABLE pieces (
	RecordingId TEXT, Offset INTEGER, Block INTEGER, Timestamp INTEGER, Length INTEGER, Bytes INTEGER, About BLOB,
	PRIMARY KEY (RecordingId, Offset)
) WITHOUT ROWID;
`}

// querier is a database or a transaction.
type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func checkVersion(ctx context.Context, q querier, mayMigrate bool) (version int, err error) {
	// The header alone is read first: a later release's schema may look damaged to this SQLite.
	var application, tables, ours int
	if err := q.QueryRowContext(ctx, "PRAGMA application_id").Scan(&application); err != nil {
		return 0, err
	}
	if err := q.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return 0, err
	}
	if application != applicationID || version <= 0 {
		// One statement, since another process may be making the store.
		err := q.QueryRowContext(ctx, `SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema),
			(SELECT count(*) FROM sqlite_schema WHERE name IN ('blocks', 'strays', 'digests_by_time'))
			FROM pragma_user_version, pragma_application_id`).Scan(&version, &application, &tables, &ours)
		switch {
		case err != nil:
			return 0, err
		case application == applicationID && version > 0 || tables == 0 && version == 0:
		case ours == 3:
			return 0, fmt.Errorf("%w: its header has lost the format's version or mark", errDamaged)
		default:
			return 0, fmt.Errorf("%w: %s is some other program's database", store.ErrFormat, File)
		}
	}
	return version, store.CheckVersion(version, len(migrations), mayMigrate)
}

func migrate(ctx context.Context, tx *sql.Tx, options Options) error {
	version, err := checkVersion(ctx, tx, true)
	if err != nil {
		return err
	}
	for ; version < len(migrations); version++ {
		stamp := fmt.Sprintf("PRAGMA user_version = %d; PRAGMA application_id = %d;", version+1, applicationID)
		if _, err := tx.ExecContext(ctx, migrations[version]+stamp); err != nil {
			return fmt.Errorf("migrating to version %d: %w", version+1, err)
		}
	}
	onConflict := "REPLACE"
	if options.KeepLimits {
		onConflict = "IGNORE"
	}
	_, err = tx.ExecContext(ctx, "INSERT OR "+onConflict+" INTO limits VALUES (1, ?, ?)", options.Limits.Bytes, int64(options.Limits.Age))
	return err
}

// each calls scan for every row of a query.
func each(ctx context.Context, q querier, query string, args []any, scan func(*sql.Rows) error) error {
	result, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer result.Close()
	for result.Next() {
		if err := scan(result); err != nil {
			return err
		}
	}
	return result.Err()
}
