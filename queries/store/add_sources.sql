-- Append the Arrow table `incoming`.
INSERT INTO raw_sources BY NAME FROM incoming;
