-- Store format 3: the machine whose records a file holds, or NULL. `machine_was_given` says that the user named it.
-- An upgrade takes it from the table `file_machines`, which has what each loaded path says.
ALTER TABLE raw_sources ADD COLUMN machine VARCHAR;
ALTER TABLE raw_sources ADD COLUMN machine_was_given BOOLEAN;
UPDATE raw_sources SET machine = known.machine FROM file_machines AS known WHERE known.path = raw_sources.path;

-- An origin is now a resource and scope on the machine of its file: see store/loading.py.
ALTER TABLE raw_origins ADD COLUMN machine VARCHAR;
