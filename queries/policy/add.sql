-- Ties a text to a policy, in place of any earlier one. Without a new name the policy keeps its old one.
INSERT INTO raw_policies BY NAME
SELECT $policy_id AS policy_id,
       coalesce($name, (SELECT min(name) FROM _policies WHERE policy_id = $policy_id)) AS name,
       $root AS root, MAP($paths::VARCHAR[], $texts::VARCHAR[]) AS files, $generation AS generation,
       $host AS host, $added_at AS added_at, (SELECT min(key) FROM _policy_ids WHERE policy_id = $policy_id) AS policy_key;

DELETE FROM raw_policies WHERE rowid IN (
    SELECT rowid FROM raw_policies QUALIFY added_at < max(added_at) OVER (PARTITION BY coalesce(policy_key, policy_id))
);
