package asyncexport

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
)

// longestSilence is how long a shutdown waits for a database that answers nothing.
const longestSilence = 3 * time.Second

var errGivenUp = errors.New("the database did not answer during shutdown")

func (p *path) progress() int64 {
	if p.Answers != nil {
		return p.Answers()
	}
	return p.written.Load()
}

// drain shuts a queue down, which writes what it holds for as long as the database keeps
// answering. Left to itself, it would wait out the timeout of every batch, and during a reload
// no receiver listens meanwhile. A queue on disk keeps what is not written.
func (p *path) drain(ctx context.Context, queue component.Component) error {
	defer p.hub.Leave()
	var watching sync.WaitGroup
	watching.Go(func() {
		defer p.giveUp()
		for last := int64(-1); last != p.progress(); {
			last = p.progress()
			select {
			case <-time.After(longestSilence):
			case <-p.patience.Done():
				return
			case <-ctx.Done():
				return
			}
		}
	})
	err := queue.Shutdown(ctx)
	p.giveUp()
	watching.Wait()
	return errors.Join(err, p.Shutdown.Shutdown(ctx))
}

func (t tracesPath) Shutdown(ctx context.Context) error { return t.path.drain(ctx, t.Traces) }

func (l logsPath) Shutdown(ctx context.Context) error {
	defer l.path.release()
	return l.path.drain(ctx, l.Logs)
}
