-- Append the Arrow table `incoming`.
INSERT INTO raw_proposals BY NAME FROM incoming;
