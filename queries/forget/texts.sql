-- The free texts that can quote a conversation's id: AWP and acp-runtime name folders after theirs.
SELECT path FROM raw_sources
UNION SELECT unnest(warnings) FROM raw_sources
UNION SELECT reason FROM raw_rejects;
