display_name: Domain Processor
type: domain
github_project: underspan/underspan

status:
  disable_codecov_badge: true
  class: processor
  stability:
    alpha: [traces]

tests:
  config:
    events:
      - {name: anything, match: [{span: .+}]}

attributes:
  event:
    description: The name of the event's rule.
    type: string
  miss:
    description: The value of domain.miss.kind, or none.
    type: string
    enum: [none, deadline, window, late_start]

telemetry:
  metrics:
    domain_events:
      enabled: true
      description: Spans that matched a rule.
      stability: alpha
      unit: "{event}"
      attributes: [event, miss]
      sum:
        value_type: int
        monotonic: true
