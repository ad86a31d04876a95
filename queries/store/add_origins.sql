-- Append those origins of the Arrow table `incoming` that are new.
INSERT INTO raw_origins BY NAME
SELECT DISTINCT ON (origin_id) * EXCLUDE (source_id) FROM incoming ANTI JOIN raw_origins USING (origin_id);
