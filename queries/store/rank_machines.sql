-- Copies of one record can come from files with different machines, such as a folder and its backup. The copy whose
-- source has the lowest rank is kept: the machine that the user named last, or else the one with the fullest file.
CREATE OR REPLACE TEMP TABLE _source_ranks AS
WITH machines AS (
    SELECT machine, row_number() OVER (
        ORDER BY max(source_id) FILTER (machine_was_given) DESC NULLS LAST, max(spans + logs) DESC, machine
    ) AS machine_rank
    FROM raw_sources
    WHERE machine IS NOT NULL
    GROUP BY machine
)
-- Before all else, a redacted copy is kept over a plain one, and one with the newest redaction options over others.
SELECT source_id, machine_rank,
       CASE WHEN redaction IS NOT NULL THEN -max(source_id) OVER (PARTITION BY redaction) END AS redaction_rank
FROM raw_sources LEFT JOIN machines USING (machine);
