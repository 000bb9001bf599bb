MATCH (span:Span)
USING INDEX SEEK span:Span(start)
WHERE $from <= span.start < $to AND span.impact_ms IS NOT NULL
WITH span, head(COLLECT {
  MATCH path = (span)-[:CHILD_OF*1..32]->(above)
  WHERE above.root_cause IN [span.root_cause, 'net.peer']
  RETURN above ORDER BY length(path)
}) AS repeater
UNWIND [{span: span, ms: span.impact_ms}, {span: repeater, ms: -span.impact_ms}] AS share
WITH share.span AS span, sum(share.ms) AS ms
WHERE ms > 0
WITH span, ms ORDER BY ms DESC
RETURN span.root_cause AS root_cause, sum(ms) AS impact_ms, count(DISTINCT span.trace_id) AS traces,
  collect(DISTINCT span.culprit)[..3] AS culprits, head(collect(span.trace_id)) AS worst_trace_id
ORDER BY impact_ms DESC, root_cause
