-- Store format 3: what is needed to notice that a forgotten conversation goes on, and to redact a second time.

-- These are set where the mark is of a conversation's id. It was over by `quiet_from_ns`, with so many `checks`
-- (NULL if no guard looks at it), and `last_step` in the event log (NULL if that was not loaded).
ALTER TABLE raw_forgotten ADD COLUMN quiet_from_ns UBIGINT;
ALTER TABLE raw_forgotten ADD COLUMN checks BIGINT;
ALTER TABLE raw_forgotten ADD COLUMN last_step BIGINT;
-- Whether it was chosen by its age, and whether an import has shown later activity. With both, it loads again.
ALTER TABLE raw_forgotten ADD COLUMN by_age BOOLEAN;
ALTER TABLE raw_forgotten ADD COLUMN went_on BOOLEAN;

-- Format 2 did not keep why a conversation was forgotten, so it stays out. It was over when it was loaded.
UPDATE raw_forgotten
SET quiet_from_ns = (SELECT epoch_ns(max(loaded_at)) FROM raw_sources), checks = 0, by_age = false, went_on = false;

-- A keyed hash of the redaction options with which the file was read; NULL if there were none.
ALTER TABLE raw_sources ADD COLUMN redaction VARCHAR;

-- An import of format 2 that was killed could leave copies of some records here.
DROP SCHEMA IF EXISTS _affected CASCADE;
