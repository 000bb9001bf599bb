package asyncexport

import (
	"time"

	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"github.com/underspan/underspan/internal/storage/rows"
)

// Config holds the keys that every exporter to a database has. Squash it into the exporter's own.
type Config struct {
	// KeepAbove is the least duration of a span that is kept though it has no verdict
	// and is no business event. With 0, every span is.
	KeepAbove time.Duration `mapstructure:"keep_above"`
	// Shed gives up rows that would take more than the share of the CPUs that the exporters to databases
	// and the evidence connector have together. It has no effect with a queue that is on disk, or that
	// holds the pipeline back.
	Shed bool `mapstructure:"shed"`

	Timeout exporterhelper.TimeoutConfig                             `mapstructure:",squash"`
	Queue   configoptional.Optional[exporterhelper.QueueBatchConfig] `mapstructure:"sending_queue"`
	Retry   configretry.BackOffConfig                                `mapstructure:"retry_on_failure"`
}

// queueBytes counts OTLP's bytes. On the heap, queued rows take twice as many, and those being written six times.
const queueBytes = 16 << 20

// DefaultConfig batches for seconds, since databases choke on small writes, and
// retries for ever, since the queue's size bounds what the retries hold.
func DefaultConfig() Config {
	queue, batch, retry := exporterhelper.NewDefaultQueueConfig(), exporterhelper.NewDefaultBatchConfig(), configretry.NewDefaultBackOffConfig()
	batch.Sizer, batch.MinSize, batch.FlushTimeout = exporterhelper.RequestSizerTypeBytes, 2<<20, 5*time.Second
	queue.Sizer, queue.QueueSize, queue.NumConsumers, queue.Batch = exporterhelper.RequestSizerTypeBytes, queueBytes, 2, configoptional.Some(batch)
	retry.InitialInterval, retry.MaxElapsedTime = time.Second, 0
	return Config{
		KeepAbove: rows.DefaultKeepAbove, Shed: true, Timeout: exporterhelper.TimeoutConfig{Timeout: 30 * time.Second},
		Queue: configoptional.Some(queue), Retry: retry,
	}
}

// Validate reports a key that is wrong.
func (c *Config) Validate() error { return rows.CheckKeepAbove(c.KeepAbove) }

// holdsBack reports whether the user has asked that the pipeline wait for the database.
func (c *Config) holdsBack() bool {
	return !c.Queue.HasValue() || c.Queue.Get().BlockOnOverflow || c.Queue.Get().WaitForResult
}

// sheds reports whether rows may be given up to save CPU time.
func (c *Config) sheds() bool { return c.Shed && !c.holdsBack() && c.Queue.Get().StorageID == nil }

// forEvents halves a default queue that may shed. When a database stalls, the queues of both
// signals fill, and together they must stay far under a memory limiter's limit.
func (c *Config) forEvents() *Config {
	if !c.sheds() {
		return c
	}
	own, queue := *c, *c.Queue.Get()
	if queue.Sizer == exporterhelper.RequestSizerTypeBytes && queue.QueueSize == queueBytes && (!queue.Batch.HasValue() || queue.Batch.Get().MinSize <= queueBytes/4) {
		queue.QueueSize /= 2
	}
	own.Queue = configoptional.Some(queue)
	return &own
}
