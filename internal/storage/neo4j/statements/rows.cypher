// Returns the keys of the rows that are new.
UNWIND $rows AS row
MERGE (n:LABEL {key: row.key})
WITH n, row WHERE n.start IS NULL OR n.placeholder
SET n = row
RETURN row.key
