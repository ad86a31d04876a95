-- For the runtime's SQLite file. The next rows of one root; few at a time, so that no read lasts long.
SELECT seq, CAST(facts AS BLOB) FROM logs WHERE root = :root AND seq BETWEEN :first AND :last ORDER BY seq LIMIT :most;
