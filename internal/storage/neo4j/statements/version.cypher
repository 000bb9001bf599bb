MATCH (n:UnderspanSchema) RETURN n.version
