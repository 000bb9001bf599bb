package catalog

// retiredTypes says what replaced a component. Its keys are a section and the result of
// normalizeType.
var retiredTypes = map[string]string{
	"receivers opencensus":       "use the otlp receiver",
	"receivers prometheusexec":   "run the exporter yourself, and scrape it with the prometheus receiver",
	"receivers jmx":              "run OpenTelemetry's JMX scraper beside the collector, and have it send OTLP",
	"receivers sapm":             "use the otlp receiver",
	"receivers signalfx":         "use the otlp receiver",
	"processors datadog":         "use the datadog connector",
	"processors k8stagger":       "use the k8s_attributes processor",
	"processors queuedretry":     "use each exporter's sending_queue and retry_on_failure",
	"processors routing":         "use the routing connector",
	"processors servicegraph":    "use the service_graph connector",
	"processors spanmetrics":     "use the span_metrics connector",
	"exporters dynatrace":        "use the otlp_http exporter",
	"exporters jaeger":           "Jaeger takes OTLP: use the otlp_grpc exporter, with Jaeger's port 4317",
	"exporters jaegerthrift":     "Jaeger takes OTLP: use the otlp_http exporter, with Jaeger's port 4318",
	"exporters logging":          "use the debug exporter, with verbosity in place of loglevel",
	"exporters loki":             "Loki 3 takes OTLP: use the otlp_http exporter, with the endpoint http://LOKI:3100/otlp",
	"exporters opencensus":       "use the otlp_grpc exporter",
	"exporters sapm":             "use the otlp_http exporter",
	"extensions memoryballast":   "delete it, and set the GOMEMLIMIT environment variable",
	"extensions ecstaskobserver": "delete it",
}

// Key is a setting that upstream has removed.
type Key struct {
	Section, Type, Key string
	Now                string // the key that replaced it, if any
	How                string
}

// RetiredKeys are all refused by the full flavour, as its tests check.
var RetiredKeys = []Key{
	{"receivers", "otlp", "protocols::http::cors_allowed_origins", "protocols::http::cors::allowed_origins", ""},
	{"receivers", "kafka", "topic", "traces::topics", "that is a list, and metrics and logs have their own"},
	{"receivers", "kafka", "encoding", "traces::encoding", "metrics and logs have their own"},
	{"receivers", "kafka", "traces::topic", "traces::topics", "that is a list"},
	{"receivers", "kafka", "metrics::topic", "metrics::topics", "that is a list"},
	{"receivers", "kafka", "logs::topic", "logs::topics", "that is a list"},
	{"receivers", "kafka", "auth::plain_text", "auth::sasl", "set its mechanism to PLAIN"},
	{"receivers", "kafka", "auth::tls", "tls", ""},
	{"receivers", "prometheus", "use_start_time_metric", "", "use the metric_start_time processor"},
	{"processors", "memory_limiter", "ballast_size_mib", "", "delete it, and set the GOMEMLIMIT environment variable"},
	{"processors", "resource_detection", "attributes", "", "use each detector's resource_attributes"},
	{"exporters", "clickhouse", "ttl_days", "ttl", "that is a duration, such as 72h"},
	{"exporters", "debug", "loglevel", "verbosity", "that is basic, normal or detailed"},
	{"exporters", "kafka", "topic", "traces::topic", "metrics and logs have their own"},
	{"exporters", "kafka", "encoding", "traces::encoding", "metrics and logs have their own"},
	{"exporters", "kafka", "auth::plain_text", "auth::sasl", "set its mechanism to PLAIN"},
	{"exporters", "kafka", "auth::tls", "tls", ""},
	{"exporters", "otlp_grpc", "insecure", "tls::insecure", ""},
	{"exporters", "otlp_grpc", "batcher", "sending_queue::batch", ""},
	{"exporters", "otlp_grpc", "sending_queue::blocking", "sending_queue::block_on_overflow", ""},
	{"exporters", "otlp_http", "insecure", "tls::insecure", ""},
	{"exporters", "otlp_http", "sending_queue::blocking", "sending_queue::block_on_overflow", ""},
	{"exporters", "prometheus_remote_write", "export_created_metric", "", "delete it"},
	{"connectors", "routing", "match_once", "", "delete it: the first route that matches takes the data"},
	{"extensions", "health_check", "port", "endpoint", "that is host:port"},
}
