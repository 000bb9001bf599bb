display_name: Neo4j Exporter
type: neo4j
github_project: underspan/underspan

status:
  disable_codecov_badge: true
  class: exporter
  stability:
    alpha: [traces, logs]

attributes:
  reason:
    description: Why the rows were left out.
    type: string

telemetry:
  metrics:
    neo4j_refused_rows:
      enabled: true
      description: Spans and kernel events that were left out of the graph.
      stability: alpha
      unit: "{row}"
      attributes: [reason]
      sum:
        value_type: int
        monotonic: true

tests:
  config:
    endpoint: bolt+unix:///dev/null/absent
