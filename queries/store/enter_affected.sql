-- From here on, names are created in the schema `_affected`, and looked up there first.
SET search_path = '_affected,main';
