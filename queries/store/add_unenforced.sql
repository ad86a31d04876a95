-- Append the Arrow table `incoming`.
INSERT INTO raw_unenforced BY NAME FROM incoming;
