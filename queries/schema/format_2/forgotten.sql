-- Store format 2: what `forget` removed, so that no import brings it back. Each row is a 64-bit hash of a
-- conversation's id, or of a key of one of its records: see queries/forget/owners/10_records.sql.
CREATE TABLE raw_forgotten (mark UBIGINT);
