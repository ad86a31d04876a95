-- Store format 3: the machine whose records a file holds. NULL where it is unknown.
ALTER TABLE raw_sources ADD COLUMN machine VARCHAR;
