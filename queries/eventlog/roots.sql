-- For the runtime's SQLite file. Each root with its first row's place in the file and its last `seq`.
-- It jumps from root to root through the index, and so reads no row.
WITH RECURSIVE roots(root) AS (
    SELECT min(root) FROM logs
    UNION ALL
    SELECT (SELECT min(root) FROM logs WHERE root > roots.root) FROM roots WHERE root IS NOT NULL
)
SELECT root, (SELECT rowid FROM logs WHERE root = roots.root ORDER BY seq LIMIT 1) AS place,
       (SELECT max(seq) FROM logs WHERE root = roots.root) AS last_seq
FROM roots
WHERE root IS NOT NULL
ORDER BY place;
