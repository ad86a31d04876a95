-- Append the Arrow table `incoming`.
INSERT INTO raw_documents BY NAME FROM incoming;
