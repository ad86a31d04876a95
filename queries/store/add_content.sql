-- Append the Arrow table `incoming`.
INSERT INTO raw_content BY NAME FROM incoming;
