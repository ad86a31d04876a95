-- Store format 3: event logs of many machines and databases. ../format_2/event_log.sql has the other columns.
--
-- `step` is now always the row's own. The model lays the histories of one conversation end to end.
-- `follows` is the last batch of calls before the row, as xor(batch, seq), or NULL. Batch ids are random, so it
-- tells apart the ways in which a conversation went on before and after a backup was restored.
-- `policy_key` is the SHA-256 of the policy's text. `root_place` is the root's place in its database, and
-- `archived_ms` the time at which the runtime set that database aside. `installation` is codex or opencode where the
-- database is of the machine's runtime for that program.
--
-- `call`, `dispatch` and the stand-ins for readers could confirm a guess at an argument. They are now keyed, as in
-- ingest/records/keyed.py, and old values are keyed here with the macros of ../../store/keying.sql.
-- `batch` and the offers need no key: the runtime derives them from random bytes that are not stored.

CREATE OR REPLACE TEMP MACRO _keyed(number) AS ('0x' || _keyed_hex(number::VARCHAR))::UBIGINT;
CREATE OR REPLACE TEMP MACRO _with_keyed_names(text) AS CASE WHEN text NOT LIKE '%hidden-%' THEN text ELSE array_to_string(
    list_transform(
        string_split(regexp_replace(text, '(hidden-[0-9a-f]{16})', chr(1) || '\1' || chr(1), 'g'), chr(1)),
        lambda piece, place: if(place % 2 = 1, piece, 'hidden-' || left(_keyed_hex('id'), 6) || _keyed_hex(piece[8:]))
    ), ''
) END;

CREATE OR REPLACE TEMP TABLE _old_batches AS
SELECT *, lag(link) OVER (PARTITION BY history ORDER BY step) AS follows
FROM (
    SELECT history, batch, (step % (1::BIGINT << 50)) >> 20 AS seq, min(step % (1::BIGINT << 50)) AS step,
           xor(batch, seq::UBIGINT) AS link
    FROM raw_proposals
    GROUP BY history, batch, seq
);

-- Format 2 kept one text for each id and key. A check has its key if the id has one text, or if both came from one reading.
CREATE OR REPLACE TEMP TABLE _only_texts AS
SELECT policy_id, min(key) AS key, min(first_root) AS first_root FROM raw_policy_texts GROUP BY policy_id HAVING min(key) = max(key);

CREATE OR REPLACE TABLE raw_proposals AS
SELECT p.* REPLACE (
           p.step % (1::BIGINT << 50) AS step, _keyed(p.call) AS call, _keyed(p.dispatch) AS dispatch,
           _with_keyed_names(p.principal) AS principal, _with_keyed_names(p.label) AS label, _with_keyed_names(p.held) AS held,
           _with_keyed_names(p.annotation) AS annotation, _with_keyed_names(p.evidence) AS evidence,
           _with_keyed_names(p.plans) AS plans, _with_keyed_names(p.remedy) AS remedy, _with_keyed_names(p.detail) AS detail,
           _with_keyed_names(p.reproduction) AS reproduction
       ),
       b.follows, coalesce(only_text.key, beside.key) AS policy_key,
       coalesce(only_text.first_root, beside.first_root) AS root_place,
       try_cast(regexp_extract(s.path, 'archived-(\d+)[^/\\]*$', 1) AS BIGINT) AS archived_ms,
       nullif(regexp_extract(s.path, '[/\\](codex|opencode)[/\\][^/\\]*$', 1), '') AS installation
FROM raw_proposals AS p
LEFT JOIN _old_batches AS b ON b.history = p.history AND b.batch = p.batch AND b.seq = (p.step % (1::BIGINT << 50)) >> 20
LEFT JOIN _only_texts AS only_text ON only_text.policy_id = p.policy_id
LEFT JOIN raw_policy_texts AS beside ON beside.policy_id = p.policy_id AND beside.source_id = p.source_id
LEFT JOIN raw_sources AS s ON s.source_id = p.source_id;

CREATE OR REPLACE TABLE raw_facts AS
SELECT f.* REPLACE (
           _keyed(f.dispatch) AS dispatch, _with_keyed_names(f.label) AS label,
           _with_keyed_names(f.label_before) AS label_before, _with_keyed_names(f.label_after) AS label_after
       ),
       b.link AS follows
FROM (SELECT * REPLACE (step % (1::BIGINT << 50) AS step) FROM raw_facts) AS f
ASOF LEFT JOIN _old_batches AS b ON b.history = f.history AND b.step <= f.step;

-- `last_row` could confirm a guess at a result. In its place, `tail` is a keyed hash of the rows from `tail_seq`, which
-- has the root's last batch, to the cursor. `follows` is that batch.
CREATE OR REPLACE TABLE raw_log_cursors AS
SELECT * EXCLUDE (last_row), NULL::BIGINT AS tail_seq, NULL::UBIGINT AS tail, NULL::UBIGINT AS follows FROM raw_log_cursors;

-- The hash of a rejected record covers its content.
UPDATE raw_rejects SET digest = _keyed_hex(digest);

ALTER TABLE raw_policy_texts DROP COLUMN first_root;

-- The recorded text that an id stood for when the user named it. The id may stand for others later.
CREATE OR REPLACE TABLE raw_policies AS
SELECT added.*, only_text.key AS policy_key FROM raw_policies AS added LEFT JOIN _only_texts AS only_text USING (policy_id);

-- What ran in Archestra while enforcement was off. `kind` is call or session. `identity` is a hash of its ids.
CREATE TABLE raw_unenforced (kind VARCHAR, identity UBIGINT, time_ns UBIGINT, source_id INTEGER);

DROP TABLE _only_texts;
DROP TABLE _old_batches;
