-- The earlier sources whose redaction differs from that of the import from $first_source on. Tells whether there
-- are any that this import outranks, which it does if it is redacted.
CREATE OR REPLACE TEMP TABLE _otherwise_redacted AS
SELECT source_id, path IN (SELECT path FROM raw_sources WHERE source_id >= $first_source) AS is_read_again,
       newest.redaction IS NOT NULL AS is_outranked
FROM raw_sources AS s, (SELECT redaction FROM raw_sources WHERE source_id = $first_source) AS newest
WHERE source_id < $first_source AND s.redaction IS DISTINCT FROM newest.redaction;

-- Going back to the earlier options must read the file again.
UPDATE raw_sources SET signature = NULL WHERE source_id IN (SELECT source_id FROM _otherwise_redacted WHERE is_read_again);

DELETE FROM _otherwise_redacted WHERE NOT is_outranked;

SELECT EXISTS (FROM _otherwise_redacted);
