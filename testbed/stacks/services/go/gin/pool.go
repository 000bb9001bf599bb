package main

import (
	"context"
	"time"

	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/underspan/underspan/testbed/stacks/services/go/shop"
)

func openPool(size int32, patience time.Duration) (shop.Pool, error) {
	config, err := pgxpool.ParseConfig(shop.DSN)
	if err != nil {
		return shop.Pool{}, err
	}
	config.MaxConns = size
	config.ConnConfig.Tracer = otelpgx.NewTracer()
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return shop.Pool{}, err
	}
	return shop.Pool{Patience: patience, Acquire: func(ctx context.Context) (shop.Conn, error) {
		lent, err := pool.Acquire(ctx)
		return conn{lent}, err
	}}, nil
}

type conn struct{ *pgxpool.Conn }

func (c conn) Exec(ctx context.Context, statement string, args ...any) error {
	_, err := c.Conn.Exec(ctx, statement, args...)
	return err
}

func (c conn) QueryInt(ctx context.Context, statement string, args ...any) (n int, err error) {
	err = c.QueryRow(ctx, statement, args...).Scan(&n)
	return n, err
}

func (c conn) Transact(ctx context.Context, body func(shop.Exec) error) error {
	return pgx.BeginFunc(ctx, c.Conn, func(tx pgx.Tx) error {
		return body(func(statement string, args ...any) error {
			_, err := tx.Exec(ctx, statement, args...)
			return err
		})
	})
}
