// Returns how many nodes there are, and which of the keys have none.
MATCH (held:LABEL)
WITH count(held) AS held
UNWIND $keys AS key
OPTIONAL MATCH (n:LABEL {key: key}) USING INDEX n:LABEL(key)
WITH held, key, n WHERE n IS NULL
RETURN held, key ORDER BY key
