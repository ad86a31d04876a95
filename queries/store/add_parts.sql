-- Append the Arrow table `incoming`.
INSERT INTO raw_parts BY NAME FROM incoming;
