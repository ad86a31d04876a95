-- Append the Arrow table `incoming`.
INSERT INTO raw_receipts BY NAME FROM incoming;
