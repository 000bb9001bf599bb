UNWIND $rows AS row
MERGE (n:LABEL {key: row.key})
ON CREATE SET n = row
WITH n, row WHERE n.last_seen < row.last_seen
SET n.last_seen = row.last_seen
