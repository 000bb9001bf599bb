display_name: Evidence Connector
type: evidence
github_project: underspan/underspan

status:
  disable_codecov_badge: true
  class: connector
  stability:
    # And traces_to_profiles, for which mdatagen writes a test that lacks its imports.
    alpha: [traces_to_logs, traces_to_metrics, traces_to_traces]

attributes:
  reason:
    description: Why the events were left out, `cpu` or `no_room`.
    type: string

telemetry:
  metrics:
    evidence_dropped_events:
      enabled: true
      description: Kernel events that there was no room or no CPU time for.
      stability: alpha
      unit: "{event}"
      attributes: [reason]
      sum:
        value_type: int
        monotonic: true
    evidence_missing_spans:
      enabled: true
      description: Spans with a root cause whose events were no longer held, or never were.
      stability: alpha
      unit: "{span}"
      sum:
        value_type: int
        monotonic: true
