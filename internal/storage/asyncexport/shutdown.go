package asyncexport

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
)

// maxSilence is how long a shutdown waits for a database that answers nothing.
const maxSilence = 3 * time.Second

var errGivenUp = errors.New("the database did not answer during shutdown")

func (p *asyncExporter) progress() int64 {
	if p.Answers != nil {
		return p.Answers()
	}
	return p.written.Load()
}

// drain shuts a queue down, and lets it write what it holds for as long as the database keeps
// answering. Left to itself, the queue would wait out the timeout of every batch, and during a reload
// no receiver listens meanwhile. A queue on disk keeps what is not written.
func (p *asyncExporter) drain(ctx context.Context, queue component.Component) error {
	defer p.hub.Leave()
	var watching sync.WaitGroup
	watching.Go(func() {
		defer p.giveUp()
		for last := int64(-1); last != p.progress(); {
			last = p.progress()
			select {
			case <-time.After(maxSilence):
			case <-p.writing.Done():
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

func (t tracesExporter) Shutdown(ctx context.Context) error { return t.base.drain(ctx, t.Traces) }

func (l logsExporter) Shutdown(ctx context.Context) error {
	defer l.base.release()
	return l.base.drain(ctx, l.Logs)
}
