-- The records that stay although they may be of a conversation that goes: they share a trace or a file with it.
SELECT count(*)
FROM _records ANTI JOIN _gone USING (kind, row_id)
WHERE conversation IS NULL AND (trace IN (SELECT trace FROM _gone) OR link IN (SELECT link FROM _gone));
