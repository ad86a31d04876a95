-- Append the Arrow table `incoming`, with the plain hashes keyed as keying.sql explains.
INSERT INTO raw_content BY NAME SELECT * REPLACE (_keyed_identity(record) AS record) FROM incoming;
