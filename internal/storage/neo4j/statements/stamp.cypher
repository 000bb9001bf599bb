UNWIND $indexes AS name
CALL db.awaitIndex(name)
WITH count(*) AS online
MERGE (n:UnderspanSchema {key: 'underspan'})
ON CREATE SET n.version = $version, n.transactions = 0
