-- Append the Arrow table `incoming`.
INSERT INTO raw_policy_texts BY NAME FROM incoming;
