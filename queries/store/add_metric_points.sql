-- Append the Arrow table `incoming`.
INSERT INTO raw_metric_points BY NAME FROM incoming;
