-- The text under which the event log's checks of each policy were evaluated when they were loaded.
SELECT DISTINCT i.policy_id, text FROM _policy_ids AS i JOIN raw_policy_texts USING (key) ORDER BY ALL;
