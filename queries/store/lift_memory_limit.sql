-- Let DuckDB use its default share of the memory.
RESET memory_limit;
