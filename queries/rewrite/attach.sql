-- The statement that opens the database at $path as `_other`, with blocks of $block_bytes if it is new and
-- that is not NULL. ATTACH takes no parameters.
SELECT concat(format('ATTACH ''{}'' AS _other', replace($path, '''', '''''')), ' (BLOCK_SIZE ' || $block_bytes::BIGINT || ')');
