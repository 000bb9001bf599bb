// Without the hints, a plan that is made while the graph is empty may scan.
UNWIND $rows AS row
MATCH (a:SOURCE {key: row.from}) USING INDEX a:SOURCE(key)
MATCH (b:TARGET {key: row.to}) USING INDEX b:TARGET(key)
VERB (a)-[link:TYPE]->(b)
SET link = row.properties
