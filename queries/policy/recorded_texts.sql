-- The policy texts under which the event log's checks were evaluated when they were loaded.
SELECT DISTINCT policy_id, text FROM raw_policy_texts ORDER BY ALL;
