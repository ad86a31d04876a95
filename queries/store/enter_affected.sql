-- From here on, names are created in the schema `affected`, and looked up there first.
SET search_path = 'affected,main';
