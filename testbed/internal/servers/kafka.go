package servers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// A killed broker's registration must lapse before it may register again, so its
// session is short.
const kafkaSettings = `process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
log.dirs=%[3]s
auto.create.topics.enable=true
num.partitions=1
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
group.consumer.min.heartbeat.interval.ms=500
group.consumer.heartbeat.interval.ms=500
group.consumer.min.session.timeout.ms=6000
group.consumer.session.timeout.ms=6000
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=5000
log.cleaner.dedupe.buffer.size=4194304
`

// Kafka returns one KRaft node. It makes a topic, of one partition, on first use.
func Kafka(tb testing.TB) *Server {
	tb.Helper()
	s := newServer(tb, "kafka")
	s.URL = s.Address
	config, controller := filepath.Join(s.Dir, "server.properties"), harness.FreeAddress()
	s.command = java("kafka", "512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "kafka.Kafka", config)
	s.prepare = func() error {
		settings := fmt.Appendf(nil, kafkaSettings, s.Address, controller, filepath.Join(s.Dir, "log"))
		if err := os.WriteFile(config, settings, 0o600); err != nil {
			return err
		}
		format, err := harness.Start(nil, java("kafka", "256m", "kafka.tools.StorageTool",
			"format", "--config", config, "--cluster-id", "dW5kZXJzcGFuLXRlc3RlZA")...)
		if err != nil {
			return err
		}
		return format.Wait()
	}
	s.ready = func(p *harness.Process) error {
		client, err := kgo.NewClient(kgo.SeedBrokers(s.Address))
		if err != nil {
			return err
		}
		defer client.Close()
		return p.Await(func() bool {
			ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			defer cancel()
			return client.Ping(ctx) == nil
		})
	}
	return s
}
