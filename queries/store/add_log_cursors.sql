-- Append the Arrow table `incoming`.
INSERT INTO raw_log_cursors BY NAME FROM incoming;
