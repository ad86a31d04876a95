-- Append the Arrow table `incoming`.
INSERT INTO raw_facts BY NAME FROM incoming;
