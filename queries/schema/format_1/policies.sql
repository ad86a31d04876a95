-- Store format 1: the policy texts that the user tied to policy ids.
-- `files` holds the text of the root file, under the key `root`, and of every file that it includes.
-- `generation` and `host` are NULL unless the user gave them.
CREATE TABLE raw_policies (
    policy_id VARCHAR, name VARCHAR, root VARCHAR, files MAP(VARCHAR, VARCHAR), generation VARCHAR,
    host VARCHAR, added_at TIMESTAMP
);
