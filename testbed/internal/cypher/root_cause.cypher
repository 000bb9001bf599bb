MATCH (event:BusinessEvent {key: $event + '/' + $id})<-[:PART_OF {inherited: false}]-(own)
USING INDEX SEEK event:BusinessEvent(key)
WITH own ORDER BY own.duration_ms DESC LIMIT 1
MATCH down = (own)<-[:CHILD_OF*0..32]-(span)
WHERE span.root_cause IS NOT NULL AND none(n IN nodes(down)[1..] WHERE coalesce(n.kind, '') = 'Consumer')
WITH own, span, NOT span.root_cause IN ['net.peer', 'unknown'] AS final
ORDER BY CASE
  WHEN final AND span = own THEN 0
  WHEN final AND span.impact_ms >= 0.4 * coalesce(own.impact_ms, own.duration_ms) THEN 1
  WHEN span = own THEN 2
  ELSE 3
END, span.impact_ms DESC
LIMIT 1
OPTIONAL MATCH (span)<-[:CHILD_OF*0..32]-()<-[links:DELAYED*1..9 {critical: true}]-(root)
WHERE root.cause = span.root_cause
WITH own, span, links ORDER BY last(links).weight_ms DESC, size(links) DESC LIMIT 1
RETURN span.root_cause AS root_cause, span.impact_ms AS impact_ms,
  CASE WHEN span <> own AND own.root_cause = 'net.peer' THEN own.chain + span.chain ELSE span.chain END AS chain,
  span.culprit AS culprit, span.resource AS resource, span.summary AS summary,
  span.service AS service, span.host AS host, span.trace_id AS trace_id, span.span_id AS span_id,
  [link IN coalesce(links, []) | {name: startNode(link).name, weight_ms: link.weight_ms}] AS path
