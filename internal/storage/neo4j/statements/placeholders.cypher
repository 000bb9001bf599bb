// A placeholder has the start of its latest child, so that they expire together.
UNWIND $rows AS row
MERGE (n:LABEL {key: row.key})
ON CREATE SET n = row
WITH n, row WHERE n.placeholder AND n.start < row.start
SET n.start = row.start
