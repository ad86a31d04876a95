-- Ties a text to a policy id, in place of any earlier one. Without a new name the id keeps its old one.
INSERT INTO raw_policies BY NAME
SELECT $policy_id AS policy_id,
       coalesce($name, (SELECT min(name) FROM raw_policies WHERE policy_id = $policy_id)) AS name,
       $root AS root, MAP($paths::VARCHAR[], $texts::VARCHAR[]) AS files, $generation AS generation,
       $host AS host, $added_at AS added_at;

DELETE FROM raw_policies
WHERE policy_id = $policy_id AND rowid < (SELECT max(rowid) FROM raw_policies WHERE policy_id = $policy_id);
