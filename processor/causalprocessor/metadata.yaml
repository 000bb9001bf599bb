display_name: Causal Processor
type: causal
github_project: underspan/underspan

status:
  disable_codecov_badge: true
  class: processor
  stability:
    alpha: [traces]

attributes:
  fault:
    description: Why a chunk was refused.
    type: string
    enum: [untrusted, malformed, late]
  join:
    description: How a span was matched.
    type: string
    enum: [none, process, timing, thread, socket, traceparent]
  unexplained:
    description: The value of causal.unexplained that the join gave, or empty.
    type: string

telemetry:
  metrics:
    causal_refused_chunks:
      enabled: true
      description: Timeline spans that were dropped unused.
      stability: alpha
      unit: "{chunk}"
      attributes: [fault]
      sum:
        value_type: int
        monotonic: true
    causal_spans:
      enabled: true
      description: Applications' spans, by how they were matched to the timeline.
      stability: alpha
      unit: "{span}"
      attributes: [join, unexplained]
      sum:
        value_type: int
        monotonic: true
    causal_timeline_size:
      enabled: true
      description: The memory that the timelines hold.
      stability: alpha
      unit: By
      gauge:
        value_type: int
