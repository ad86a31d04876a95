-- Those texts of the Arrow table `candidates` that are the id of something forgotten.
SELECT text FROM candidates WHERE _mark('id', text) IN (FROM _marks);
