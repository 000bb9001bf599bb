package delivery

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/testbed/internal/differential"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/servers"
)

var (
	core = differential.Build{Path: harness.Underspan()}
	full = differential.Build{Path: harness.Full()}
)

func TestABatchThatJustFitsArrives(t *testing.T) {
	harness.Need(t)
	for name, c := range map[string]struct {
		batching differential.Batching
		backEnd  func(*testing.T) *differential.BackEnd
	}{
		"gRPC":                        {differential.None, differential.GRPC},
		"gRPC behind batch":           {differential.ByProcessor, differential.GRPC},
		"gRPC behind a merging queue": {differential.ByExporter, differential.GRPC},
		"gRPC behind a stock gateway": {differential.ByGateway, differential.GRPC},
		"HTTP behind batch":           {differential.ByProcessor, differential.HTTP},
		"JSON behind batch":           {differential.ByProcessor, differential.JSON},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			core.Delivers(t, c.batching, c.backEnd)
		})
	}
}

func TestABatchThatJustFitsReachesKafka(t *testing.T) {
	harness.Need(t, full.Path)
	t.Parallel()
	broker := servers.Kafka(t)
	broker.Start()
	for limit, keys := range map[int]string{1_000_000: "", 100_000: ", producer: {max_message_bytes: 100000}"} {
		full.Delivers(t, differential.ByProcessor, func(t *testing.T) *differential.BackEnd {
			topic := rand.Text()
			client, err := kgo.NewClient(kgo.SeedBrokers(broker.Address), kgo.ConsumeTopics(topic), kgo.DefaultProduceTopic(topic),
				kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(-1))
			require.NoError(t, err)
			t.Cleanup(client.Close)
			mark(t, client, "begin") // which makes the topic
			b := &differential.BackEnd{
				Type: "kafka", Keys: fmt.Sprintf("brokers: [%q], traces: {topic: %s}%s", broker.Address, topic, keys),
				Limit: limit, Encoding: new(ptrace.ProtoMarshaler),
			}
			b.Fetch = func() { readToEnd(t, client, b) }
			return b
		})
	}
}

func mark(t *testing.T, client *kgo.Client, key string) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.MaxWait)
	defer cancel()
	require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Key: []byte(key)}).FirstErr())
	client.ForceMetadataRefresh()
}

func readToEnd(t *testing.T, client *kgo.Client, into *differential.BackEnd) {
	mark(t, client, "end")
	ctx, cancel := context.WithTimeout(t.Context(), harness.MaxWait)
	defer cancel()
	for ; ; require.NoError(t, ctx.Err()) {
		for _, record := range client.PollFetches(ctx).Records() {
			if string(record.Key) == "end" {
				return
			}
			traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(record.Value)
			require.NoError(t, err)
			into.Accept(traces)
		}
	}
}

func TestKernelSpansAreNotCounted(t *testing.T) {
	harness.Need(t, full.Path, harness.Python())
	const connectors = `count: , signaltometrics: {spans: [{name: spans, sum: {value: "1"}}]}, forward: `
	counters := []string{"span_metrics", "count", "signaltometrics"}
	for name, c := range map[string]differential.Counting{
		"beside the exporter": {Exporters: "span_metrics, count, signaltometrics, file/spans"},
		"behind forward":      {Exporters: "forward, file/spans", Others: "traces/counted: {receivers: [forward], exporters: [span_metrics, count, signaltometrics]}"},
		"on a stock gateway":  {Exporters: "span_metrics, count, signaltometrics, file/spans", Gateway: true},
	} {
		t.Run(name, func(t *testing.T) {
			c.Connectors, c.Counters = connectors, counters
			full.Counts(t, c)
		})
	}
}
