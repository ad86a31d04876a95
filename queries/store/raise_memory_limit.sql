-- As much as keeps the whole process under 2 GB.
SET memory_limit = '1200MB';
