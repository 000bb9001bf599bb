package main

import (
	"context"
	"database/sql"
	"time"

	"github.com/XSAM/otelsql"
	_ "github.com/jackc/pgx/v5/stdlib"
	semconv "go.opentelemetry.io/otel/semconv/v1.37.0"

	"github.com/underspan/underspan/testbed/stacks/services/go/shop"
)

func openPool(size int, patience time.Duration) (shop.Pool, error) {
	db, err := otelsql.Open("pgx", shop.DSN, otelsql.WithAttributes(semconv.DBSystemNamePostgreSQL))
	if err != nil {
		return shop.Pool{}, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return shop.Pool{Patience: patience, Acquire: func(ctx context.Context) (shop.Conn, error) {
		lent, err := db.Conn(ctx)
		return conn{lent}, err
	}}, nil
}

type conn struct{ *sql.Conn }

func (c conn) Exec(ctx context.Context, statement string, args ...any) error {
	_, err := c.ExecContext(ctx, statement, args...)
	return err
}

func (c conn) QueryInt(ctx context.Context, statement string, args ...any) (n int, err error) {
	err = c.QueryRowContext(ctx, statement, args...).Scan(&n)
	return n, err
}

func (c conn) Transact(ctx context.Context, body func(shop.Exec) error) error {
	tx, err := c.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	err = body(func(statement string, args ...any) error {
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	})
	if err != nil {
		return err
	}
	return tx.Commit()
}

func (c conn) Release() { _ = c.Close() }
