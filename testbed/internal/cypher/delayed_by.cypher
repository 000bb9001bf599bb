MATCH (process:Process)-[blame:CULPRIT_OF]->(wait:Span|Cause)
USING INDEX SEEK process:Process(name)
WHERE process.name IN [$name, '(other)'] AND wait.culprit = $name
  AND ($host IS NULL OR wait.host = $host) AND ($pid IS NULL OR wait.culprit_pid = $pid)
  AND $from <= wait.start < $to
MATCH path = (wait)-[:DELAYED*0..9]->(span)
WHERE 'Span' IN labels(span) AND NOT EXISTS {
  UNWIND nodes(path)[1..-1] AS above
  WITH above WHERE above.culprit = $name AND ($pid IS NULL OR above.culprit_pid = $pid)
  RETURN above
}
WITH span, wait = span AS verdict, sum(blame.weight_ms) AS weight_ms
WITH span, max(weight_ms) AS delay_ms
ORDER BY delay_ms DESC, span.key LIMIT $limit
RETURN span.service AS service, span.name AS name, span.trace_id AS trace_id, span.span_id AS span_id,
  span.entry AS entry, delay_ms, [(span)-[:PART_OF]->(event) | event.key][0] AS business_event
ORDER BY delay_ms DESC, trace_id, span_id
