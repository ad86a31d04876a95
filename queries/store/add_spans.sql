-- Append the Arrow table `incoming`, with the plain hashes keyed as keying.sql explains.
INSERT INTO raw_spans BY NAME SELECT * REPLACE (_keyed_identity(identity) AS identity) FROM incoming;
