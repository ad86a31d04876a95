-- Append the Arrow table `incoming`.
INSERT INTO raw_logs BY NAME FROM incoming;
