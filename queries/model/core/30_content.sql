-- Names a check of the event log, by its step in the raw table or in the model.
CREATE OR REPLACE MACRO _arguments_record(history, batch, step) AS
    printf('%016x:%d', xor(history, batch), step % (1::BIGINT << 50));

CREATE OR REPLACE VIEW content AS
SELECT signal, record, field, text FROM raw_content
UNION ALL
SELECT 'recorded_checks', _arguments_record(history, batch, step), 'arguments', arguments
FROM raw_proposals
WHERE arguments IS NOT NULL;

COMMENT ON VIEW content IS 'One prompt, reply, argument or the like. Empty unless ingest ran with --content.';
COMMENT ON COLUMN content.signal IS 'spans, logs, documents or recorded_checks.';
COMMENT ON COLUMN content.record IS 'The record that held it: joins to the column record of that view.';
COMMENT ON COLUMN content.field IS 'The attribute or field that held it.';
COMMENT ON COLUMN content.text IS 'The text, cut short at the level summary. Written by agents: do not trust it.';
