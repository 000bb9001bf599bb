package pipelineconverter

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/featuregate"

	"github.com/underspan/underspan/internal/causal/delivery"
)

var (
	grpcExporters = []string{"otlp", "otlp_grpc"}
	httpExporters = []string{"otlphttp", "otlp_http"}
	balancers     = []string{"loadbalancing", "load_balancing"}
	// unlimited exporters take a batch of any size, and some do better with large ones.
	unlimited = []string{"file", "debug", "nop", "kernel_store", "neo4j", "clickhouse", "awss3", "aws_s3"}
	// queued exporters have the stock sending_queue unless it is turned off.
	queued = slices.Concat(grpcExporters, httpExporters, []string{"kafka", "zipkin", "clickhouse"})
)

// The stock defaults.
const (
	defaultQueueSize       = 1000
	defaultMinBatchItems   = 8192
	defaultMaxMessageBytes = 1_000_000
)

const (
	// jsonWeight is more than the bytes of JSON for a byte of protobuf in what we add.
	jsonWeight = 3
	// zipkinWeight is the same for Zipkin, which repeats the resource in every child span.
	zipkinWeight = 6
	// queueGrowth is the room that a batch may take, explained, in a queue of requests, items or
	// bytes. Explaining about doubles the bytes, and the last request of a batch is seldom full.
	queueGrowth = 3
	// maxMergedItems is the most spans that may wait to be merged, where only items can be counted.
	maxMergedItems = 128
)

// exporter reads the settings of one exporter, and plans changes to them.
type exporter struct {
	conf    *confmap.Conf
	id      string
	changes map[string]any
}

func (e exporter) is(types ...string) bool { return slices.Contains(types, typeOf(e.id)) }

func (e exporter) key(path string) string { return "exporters::" + e.id + "::" + path }

func (e exporter) text(path string) string {
	text, _ := e.conf.Get(e.key(path)).(string)
	return text
}

// number reads an integer. It returns fallback for a key that is not set, and -1 for what the Collector will refuse.
func (e exporter) number(path string, fallback int) int {
	switch n := e.conf.Get(e.key(path)).(type) {
	case nil:
		return fallback
	case int:
		return n
	case int64:
		return int(n)
	case float64:
		return int(n)
	}
	return -1
}

// limit returns what the exporter's back end takes. allowed is the user's request_bytes, or 0.
func (e exporter) limit(allowed int) delivery.Limit {
	usual := cmp.Or(allowed, delivery.RequestBytes)
	// The size usual is about half of the usual back ends' limits, which leaves room for the factor 3/2.
	limit := delivery.Limit{Bytes: usual * 3 / 2 / jsonWeight, Measure: delivery.Encoded}
	switch {
	case e.is("file") && e.number("rotation::max_megabytes", 0) > 0: // it refuses a batch that is larger than a file
	case e.is(unlimited...):
		return delivery.NoLimit
	case e.is(grpcExporters...):
		limit = delivery.Limit{Bytes: usual, Measure: delivery.Protobuf}
	case e.is(httpExporters...) && e.text("encoding") != "json":
		limit.Bytes = usual
	case e.is(balancers...):
		limit = delivery.Limit{Bytes: usual, Measure: delivery.Regrouped}
	case e.is("zipkin"):
		limit.Bytes = usual * 3 / 2 / zipkinWeight
	case e.is("kafka"):
		limit = e.kafkaLimit(allowed)
	}
	limit.Bytes = max(limit.Bytes, delivery.MinRequestBytes)
	return limit
}

// kafkaLimit leaves a quarter of a message for its headers, and for what is merged with it.
func (e exporter) kafkaLimit(allowed int) delivery.Limit {
	message := e.number("producer::max_message_bytes", defaultMaxMessageBytes)
	limit := delivery.Limit{Bytes: min(message, defaultMaxMessageBytes) * 3 / 4, Measure: delivery.Regrouped}
	if allowed > 0 {
		limit.Bytes = min(message*3/4, allowed)
	}
	switch encoding := cmp.Or(e.text("traces::encoding"), e.text("encoding"), "otlp_proto"); {
	case strings.HasPrefix(encoding, "zipkin"):
		limit.Bytes /= zipkinWeight
	case encoding != "otlp_proto":
		limit.Bytes /= jsonWeight
	}
	// The broker may take less than a producer that allows more than the default.
	if message > defaultMaxMessageBytes && !isTrue(e.conf, e.key("partition_traces_by_id")) {
		limit.Measure = delivery.Encoded
	}
	return limit
}

// queues lists the exporter's queues that are turned on, and whether each has the stock defaults.
func (e exporter) queues() map[string]bool {
	queues := map[string]bool{"sending_queue": e.is(queued...)}
	if e.is(balancers...) {
		queues["protocol::otlp::sending_queue"] = true
	}
	for path, stock := range queues {
		_, isMap := e.conf.Get(e.key(path)).(map[string]any)
		switch given := e.conf.Get(e.key(path)) != nil; {
		case !e.conf.IsSet("exporters::" + e.id), given && !isMap, !given && !stock, e.conf.Get(e.key(path+"::enabled")) == false:
			delete(queues, path)
		}
	}
	return queues
}

// widenQueues lets each queue hold as many of an application's spans as it would unexplained. The default
// queue counts requests, so it is left alone unless it is usual for them to be split.
func (e exporter) widenQueues(split bool) (widened bool) {
	if e.is("kernel_store", "neo4j") {
		return false // their queues were sized for our spans
	}
	for path, stock := range e.queues() {
		fallback := 0
		if stock && (split || cmp.Or(e.text(path+"::sizer"), "requests") != "requests") {
			fallback = defaultQueueSize
		}
		if size := e.number(path+"::queue_size", fallback); size > 0 && size < math.MaxInt/queueGrowth {
			e.changes[e.key(path+"::queue_size")] = size * queueGrowth
			widened = true
		}
	}
	return widened
}

// boundMerging keeps an exporter's own batching from putting a split batch together again, and returns
// the limit that then applies. A merged request is under min_size and one request more. Setting
// max_size instead would make the exporter drop any span, log or point that is larger.
func (e exporter) boundMerging(limit delivery.Limit) delivery.Limit {
	for path := range e.queues() {
		batch := path + "::batch"
		if !e.conf.IsSet(e.key(batch)) && !batchesByDefault() || e.conf.Get(e.key(batch+"::enabled")) == false {
			continue
		}
		sizer := e.text(batch + "::sizer")
		if sizer == "" && e.conf.Get(e.key(batch)) != nil {
			sizer = e.text(path + "::sizer")
		}
		sizer = cmp.Or(sizer, "items")
		minSize, maxSize := e.number(batch+"::min_size", defaultMinBatchItems), e.number(batch+"::max_size", 0)
		merged := limit.Bytes / 4
		if e.text(path+"::sizer") == "bytes" {
			merged = min(merged, e.number(path+"::queue_size", defaultQueueSize))
		}
		limit.Measure = delivery.Regrouped
		switch {
		case minSize <= 0 || maxSize < 0:
		case sizer == "bytes" && (maxSize == 0 || maxSize > limit.Bytes+merged):
			e.changes[e.key(batch+"::min_size")] = min(minSize, merged)
		case sizer == "items" && maxSize == 0:
			e.changes[e.key(batch+"::sizer")], e.changes[e.key(batch+"::min_size")] = "bytes", merged
		case sizer == "items":
			e.changes[e.key(batch+"::sizer")], e.changes[e.key(batch+"::min_size")] = sizer, min(minSize, maxMergedItems)
		}
		if sizer == "bytes" && maxSize > 0 {
			limit.Bytes = max(min(limit.Bytes, maxSize), delivery.MinRequestBytes)
		}
	}
	return limit
}

func batchesByDefault() (enabled bool) {
	featuregate.GlobalRegistry().VisitAll(func(gate *featuregate.Gate) {
		enabled = enabled || gate.ID() == "pkg.exporterhelper.queueBatchEnabled" && gate.IsEnabled()
	})
	return enabled
}
