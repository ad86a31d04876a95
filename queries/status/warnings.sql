-- What readers had to say about each file.
SELECT path AS name, path AS file, unnest(warnings) AS detail FROM _current_sources ORDER BY file, detail;
