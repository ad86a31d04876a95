-- Append the Arrow table `incoming`, with the plain hashes keyed as keying.sql explains.
INSERT INTO raw_documents BY NAME
SELECT * REPLACE (_keyed_identity(identity) AS identity, _keyed_data(kind, data) AS data) FROM incoming;
