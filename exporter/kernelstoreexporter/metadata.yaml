display_name: Kernel Store Exporter
type: kernel_store
github_project: underspan/underspan

status:
  disable_codecov_badge: true
  class: exporter
  stability:
    alpha: [traces, logs]

tests:
  host: newHost(t)

telemetry:
  metrics:
    kernel_store_refused_rows:
      enabled: true
      description: Rows that were left out, by reason.
      stability: alpha
      unit: "{row}"
      sum:
        value_type: int
        monotonic: true
