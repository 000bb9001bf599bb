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
  history:
    description: Whether only the time with every record counts, or the coarser history before it too.
    type: string
    enum: [detailed, all]
  join:
    description: How a span was matched.
    type: string
    enum: [none, process, timing, thread, socket, traceparent]
  unexplained:
    description: The value of causal.unexplained that the join gave, or empty.
    type: string

telemetry:
  metrics:
    causal_memory_limit:
      enabled: true
      description: The limit on the memory that the processor adds, as configured or as chosen for this node.
      stability: alpha
      unit: By
      gauge:
        value_type: int
        async: true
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
    causal_timeline_held:
      enabled: true
      description: How far back the timelines reach, for the running process that has the least.
      stability: alpha
      unit: s
      attributes: [history]
      gauge:
        value_type: double
        async: true
    causal_timeline_max_age:
      enabled: true
      description: How far back the timelines are configured to reach.
      stability: alpha
      unit: s
      gauge:
        value_type: double
        async: true
    causal_timeline_shortfall:
      enabled: true
      description: How much further back the timelines would reach with enough memory.
      stability: alpha
      unit: s
      gauge:
        value_type: double
        async: true
    causal_timeline_size:
      enabled: true
      description: The memory that the timelines hold.
      stability: alpha
      unit: By
      gauge:
        value_type: int
