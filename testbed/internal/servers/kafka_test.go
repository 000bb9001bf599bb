package servers

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/underspan/underspan/testbed/internal/harness"
)

func TestKafkaKeepsARecordThroughAKill(t *testing.T) {
	t.Parallel()
	server := Kafka(t)
	server.Start()
	ctx, cancel := context.WithTimeout(t.Context(), harness.MaxWait)
	defer cancel()
	producer, err := kgo.NewClient(kgo.SeedBrokers(server.Address), kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(-1))
	require.NoError(t, err)
	defer producer.Close()
	require.NoError(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "kernel.tcp", Value: []byte("kept")}).FirstErr())

	server.Kill()
	server.Start()
	consumer, err := kgo.NewClient(kgo.SeedBrokers(server.Address), kgo.ConsumerGroup("test"), kgo.ConsumeTopics("kernel.tcp"))
	require.NoError(t, err)
	defer consumer.Close()
	var records []*kgo.Record
	for len(records) == 0 {
		records = consumer.PollFetches(ctx).Records()
		require.NoError(t, ctx.Err())
	}
	require.Equal(t, "kept", string(records[0].Value))
}
