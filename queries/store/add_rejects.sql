-- Append the Arrow table `incoming`.
INSERT INTO raw_rejects BY NAME FROM incoming;
