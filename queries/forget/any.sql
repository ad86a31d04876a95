-- Whether anything was ever forgotten.
SELECT EXISTS (FROM raw_forgotten);
