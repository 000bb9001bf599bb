package sidepath

import (
	"time"

	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"github.com/underspan/underspan/internal/rows"
)

// Config holds the keys that every exporter to a database has. Squash it into the exporter's own.
type Config struct {
	// KeepAbove is the least duration of a span that is kept though it has no verdict
	// and is no business event. With 0, every span is.
	KeepAbove time.Duration `mapstructure:"keep_above"`

	Timeout exporterhelper.TimeoutConfig                             `mapstructure:",squash"`
	Queue   configoptional.Optional[exporterhelper.QueueBatchConfig] `mapstructure:"sending_queue"`
	Retry   configretry.BackOffConfig                                `mapstructure:"retry_on_failure"`
}

// DefaultConfig batches for seconds, since databases choke on small writes, and
// retries for ever, since the queue's size bounds what that holds.
func DefaultConfig() Config {
	queue, batch, retry := exporterhelper.NewDefaultQueueConfig(), exporterhelper.NewDefaultBatchConfig(), configretry.NewDefaultBackOffConfig()
	batch.Sizer, batch.MinSize, batch.FlushTimeout = exporterhelper.RequestSizerTypeBytes, 4<<20, 5*time.Second
	queue.Sizer, queue.QueueSize, queue.NumConsumers, queue.Batch = exporterhelper.RequestSizerTypeBytes, 16<<20, 2, configoptional.Some(batch)
	retry.InitialInterval, retry.MaxElapsedTime = time.Second, 0
	return Config{
		KeepAbove: rows.DefaultKeepAbove, Timeout: exporterhelper.TimeoutConfig{Timeout: 30 * time.Second},
		Queue: configoptional.Some(queue), Retry: retry,
	}
}

// Validate reports a key that is wrong.
func (c *Config) Validate() error { return rows.CheckKeepAbove(c.KeepAbove) }

// holdsBack reports whether the user has asked that the pipeline wait for the database.
func (c *Config) holdsBack() bool {
	return !c.Queue.HasValue() || c.Queue.Get().BlockOnOverflow || c.Queue.Get().WaitForResult
}
