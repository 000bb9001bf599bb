// The write holds this node's lock until the transaction ends.
MATCH (n:UnderspanSchema {key: 'underspan'})
SET n.transactions = n.transactions + 1
RETURN n.version
