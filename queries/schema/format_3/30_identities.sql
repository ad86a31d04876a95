-- Store format 3: no plain hash covers content that was left out. The macros are in ../../store/keying.sql.
UPDATE raw_spans SET identity = _keyed_identity(identity) WHERE identity <> _keyed_identity(identity);
UPDATE raw_logs SET identity = _keyed_identity(identity) WHERE identity <> _keyed_identity(identity);
UPDATE raw_documents SET identity = _keyed_identity(identity), data = _keyed_data(kind, data);

-- Two rows of content are now copies when `signal`, `record` and `field` are equal.
CREATE OR REPLACE TABLE raw_content AS SELECT * EXCLUDE (identity) REPLACE (_keyed_identity(record) AS record) FROM raw_content;

-- These cover the bytes of a file, or the patterns of `--redact`.
UPDATE raw_parts SET digest = _keyed_hex(digest);
UPDATE raw_sources SET signature = _keyed_hex(signature);
UPDATE raw_log_cursors SET reading = _keyed_hex(reading);
