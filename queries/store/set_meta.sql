DELETE FROM meta WHERE key = $key;
INSERT INTO meta VALUES ($key, $value);
