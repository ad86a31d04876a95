-- Store format 2: columns for the attributes that Rust's tracing puts on every span and event of APPA.
-- DuckDB checks each entry of a map as it loads, which takes longer than the rest of the row.
-- Records that format 1 stored keep these attributes in `other`; the views read both places.
ALTER TABLE raw_spans ADD COLUMN code_file VARCHAR;
ALTER TABLE raw_spans ADD COLUMN code_module VARCHAR;
ALTER TABLE raw_spans ADD COLUMN code_line VARCHAR;
ALTER TABLE raw_spans ADD COLUMN thread_id VARCHAR;
ALTER TABLE raw_spans ADD COLUMN thread_name VARCHAR;
ALTER TABLE raw_spans ADD COLUMN busy VARCHAR;
ALTER TABLE raw_spans ADD COLUMN idle VARCHAR;
ALTER TABLE raw_spans ADD COLUMN events.element.level VARCHAR;
ALTER TABLE raw_spans ADD COLUMN events.element.target VARCHAR;
ALTER TABLE raw_logs ADD COLUMN level VARCHAR;
ALTER TABLE raw_logs ADD COLUMN target VARCHAR;
