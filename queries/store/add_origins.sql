-- Append those origins of the Arrow table `incoming` that are new.
INSERT INTO raw_origins BY NAME
SELECT DISTINCT ON (origin_id) incoming.* EXCLUDE (source_id), machine
FROM incoming JOIN raw_sources USING (source_id) ANTI JOIN raw_origins USING (origin_id);
