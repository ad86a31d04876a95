-- Claude Code's conversation is the session, which OpenAPPA calls `cc:SESSION`. Both ids are stated, so that
-- forgetting either keeps the other out too. Where the store has both, they are one conversation.
INSERT INTO _stated BY NAME
WITH calls AS (
    SELECT rowid AS row_id, session, 'cc:' || session AS root,
           root IN (SELECT conversation FROM _stated WHERE conversation IS NOT NULL) AS has_root
    FROM raw_transcript_calls
)
SELECT 'transcript_calls' AS kind, row_id, 'claude-code' AS producer,
       if(has_root, session, root) AS name, if(has_root, root, session) AS conversation
FROM calls;
