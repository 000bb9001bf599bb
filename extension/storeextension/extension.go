package storeextension

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/storage/feed"
	"github.com/underspan/underspan/internal/storage/store"
	"github.com/underspan/underspan/internal/storage/storehost"
)

type storeExtension struct {
	store  store.Store
	feed   feed.Feed
	logger *zap.Logger

	giveUp   context.CancelFunc
	readying sync.WaitGroup
}

var _ storehost.Holder = (*storeExtension)(nil)

func (e *storeExtension) Store() store.Store { return e.store }
func (e *storeExtension) Feed() *feed.Feed   { return &e.feed }

// Start never waits for the store, nor fails for it: the applications' spans must get through.
func (e *storeExtension) Start(context.Context, component.Host) error {
	var ctx context.Context
	ctx, e.giveUp = context.WithCancel(context.Background())
	e.readying.Go(func() {
		if err := e.store.Ready(ctx); err != nil && ctx.Err() == nil {
			e.logger.Warn("The store cannot be used yet; it is tried again at each write", zap.Error(err))
		}
	})
	return nil
}

func (e *storeExtension) Shutdown(context.Context) error {
	if e.giveUp != nil {
		e.giveUp()
		e.readying.Wait()
	}
	return e.store.Close()
}
