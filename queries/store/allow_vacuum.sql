-- Rewrite row groups to be rid of deleted rows.
RESET max_vacuum_tasks;
CHECKPOINT;
