-- The statement that opens the database at $path as `_other`. ATTACH takes no parameters.
SELECT format('ATTACH ''{}'' AS _other', replace($path, '''', ''''''));
