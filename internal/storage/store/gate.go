package store

import (
	"context"
	"sync/atomic"
)

// Gate runs a store's set-up once. Unlike sync.Once it tries again after a failure, and a caller
// that waits for it can give up with its context.
type Gate struct {
	done  atomic.Bool
	lock  chan struct{}
	setUp func(context.Context) error
}

// NewGate returns a gate whose set-up has not run yet.
func NewGate(setUp func(context.Context) error) *Gate {
	return &Gate{lock: make(chan struct{}, 1), setUp: setUp}
}

// Ready runs the set-up, unless it has already succeeded, and returns its error.
func (g *Gate) Ready(ctx context.Context) error {
	if g.done.Load() {
		return nil
	}
	select {
	case g.lock <- struct{}{}:
		defer func() { <-g.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if g.done.Load() {
		return nil
	}
	err := g.setUp(ctx)
	g.done.Store(err == nil)
	return err
}

// Reset makes the next Ready run the set-up again: a server that was down may come back empty.
func (g *Gate) Reset() { g.done.Store(false) }
