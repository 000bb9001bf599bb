package store

import (
	"context"
	"sync/atomic"
)

// Gate runs a store's set-up until that succeeds. A failure is never remembered.
type Gate struct {
	open  atomic.Bool
	turn  chan struct{}
	setUp func(context.Context) error
}

// NewGate returns one that is shut.
func NewGate(setUp func(context.Context) error) *Gate {
	return &Gate{turn: make(chan struct{}, 1), setUp: setUp}
}

// Ready returns nil once the set-up has succeeded.
func (g *Gate) Ready(ctx context.Context) error {
	if g.open.Load() {
		return nil
	}
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if g.open.Load() {
		return nil
	}
	err := g.setUp(ctx)
	g.open.Store(err == nil)
	return err
}

// Shut has the set-up run again: a server that was down may come back empty.
func (g *Gate) Shut() { g.open.Store(false) }
