-- Append the Arrow table `incoming`.
INSERT INTO raw_spans BY NAME FROM incoming;
