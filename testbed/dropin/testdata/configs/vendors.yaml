# note: receiver/dockerstatsreceiver v0.165.0
# note: receiver/postgresqlreceiver v0.165.0
# note: 'exporters::splunk_hec' is in otelcol-contrib, but not in this build, and nothing uses it
# note: 'exporters::datadog/eu' is in otelcol-contrib, but not in this build: add this line under `exporters:`
# note: extension/observer/k8sobserver v0.165.0
receivers:
  docker_stats:
  postgresql: {endpoint: "localhost:5432"}
exporters:
  datadog/eu: {api: {key: none}}
  splunk_hec:
extensions:
  k8s_observer:
service:
  extensions: [k8s_observer]
  pipelines:
    metrics: {receivers: [docker_stats, postgresql], exporters: [datadog/eu]}
