package shop

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"
)

// The sizes of the two pools, and how long each waits for a connection.
const (
	MainSize      = 10
	MainPatience  = 30 * time.Second
	HastySize     = 4
	HastyPatience = 300 * time.Millisecond
)

// DSN leaves the server, the user and the database to the PG* variables.
const DSN = "sslmode=disable"

const selectBalance = "SELECT balance FROM accounts WHERE id = $1"

var errPoolTimeout = errors.New("no connection was free in time")

// Conn is a connection that a driver's pool has lent.
type Conn interface {
	Exec(ctx context.Context, statement string, args ...any) error
	QueryInt(ctx context.Context, statement string, args ...any) (int, error)
	// Transact runs the statements that body gives to exec in one transaction.
	Transact(ctx context.Context, body func(exec Exec) error) error
	Release()
}

// Exec runs one statement.
type Exec func(statement string, args ...any) error

// Pool is a driver's pool, with a limit on the wait for a connection.
type Pool struct {
	Acquire  func(context.Context) (Conn, error)
	Patience time.Duration
}

func (p Pool) use(ctx context.Context, timing Timing, statements func(Conn) error) error {
	var conn Conn
	err := timing.Measure("pool", func() (err error) {
		waiting, cancel := context.WithTimeout(ctx, p.Patience)
		defer cancel()
		conn, err = p.Acquire(waiting)
		return err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return errPoolTimeout
	}
	if err != nil {
		return err
	}
	defer conn.Release()
	return timing.Measure("sql", func() error { return statements(conn) })
}

func healthy(pool Pool) Route {
	return func(ctx context.Context, _ url.Values, timing Timing) error {
		return pool.use(ctx, timing, func(conn Conn) error {
			_, err := conn.QueryInt(ctx, selectBalance, 1)
			return err
		})
	}
}

func sleepInDatabase(pool Pool) Route {
	return func(ctx context.Context, query url.Values, timing Timing) error {
		length, err := milliseconds(query, "ms")
		if err != nil {
			return err
		}
		return pool.use(ctx, timing, func(conn Conn) error {
			return conn.Exec(ctx, "SELECT pg_sleep($1)", length.Seconds())
		})
	}
}

func update(pool Pool) Route {
	return func(ctx context.Context, query url.Values, timing Timing) error {
		id, badID := number(query, "id")
		timeout, badTimeout := number(query, "timeout")
		if err := errors.Join(badID, badTimeout); err != nil {
			return err
		}
		return pool.use(ctx, timing, func(conn Conn) error {
			return conn.Transact(ctx, func(exec Exec) error {
				if timeout > 0 {
					if err := exec(fmt.Sprintf("SET LOCAL lock_timeout = %d", timeout)); err != nil {
						return err
					}
				}
				return exec("UPDATE accounts SET balance = balance + 1 WHERE id = $1", id)
			})
		})
	}
}

func many(pool Pool) Route {
	return func(ctx context.Context, query url.Values, timing Timing) error {
		n, err := number(query, "n")
		if err != nil {
			return err
		}
		return pool.use(ctx, timing, func(conn Conn) error {
			for i := range n {
				if _, err := conn.QueryInt(ctx, selectBalance, 1+i%100); err != nil {
					return err
				}
			}
			return nil
		})
	}
}
