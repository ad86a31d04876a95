-- Append the Arrow table `incoming`.
INSERT INTO raw_stderr_lines BY NAME FROM incoming;
